# PyTorch for the frameworks suite on a GPU, in the newest CUDA build that the driver takes. The
# CUDA environments hold LibTorch alone, which keeps them small for everything else.
channels: [conda-forge, nodefaults]
dependencies:
  - pytorch=2.10.0=cuda*
  - gxx=14
  - pillow=12
