# Tests and linters. PyTorch here is the independent reference that the C++ models are held to.
# clang-22 holds the compiler's own headers, which clang-tidy needs.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch=2.10.0=cpu_mkl*
  - pytest=9
  - pytest-xdist=3
  - scipy=1
  - transformers=5
  - accelerate=1
  - aiohttp=3
  - boto3=1
  - uv=0
  - lightning=2
  - jax=0
  - jaxlib=0=cpu*
  - optax=0.2
  - keras=3
  - pillow=12
  - jinja2=3.1
  - matplotlib-base=3.10
  - clang-tools=22
  - clang-22
  - clang-format=22
  - ruff=0.15
  - mypy=1.19
  - shellcheck=0.11
  - actionlint=1.7
