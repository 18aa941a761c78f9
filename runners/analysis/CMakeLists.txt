add_library(trainbench_analysis STATIC)
trainbench_harness_target(trainbench_analysis)
trainbench_sources(trainbench_analysis diagnose antipatterns.cpp blocks.cpp breakdown.cpp
  device_findings.cpp device_text.cpp difference.cpp findings.cpp growth.cpp job_causes.cpp
  job_difference.cpp kernel_findings.cpp operator_changes.cpp overhead.cpp ranks.cpp remedies.cpp
  resources.cpp shares.cpp slowed_line.cpp wasted_compute.cpp)
trainbench_sources(trainbench_analysis gate acceptances.cpp baselines.cpp calibration.cpp
  compare.cpp equal_data.cpp judge.cpp judge_counters.cpp judge_counts.cpp judge_job.cpp
  judge_measured.cpp judge_time.cpp merge.cpp nightly_noise.cpp one_finding.cpp outcome.cpp
  policy.cpp rule.cpp same_training.cpp)
trainbench_sources(trainbench_analysis history history.cpp)
trainbench_sources(trainbench_analysis kernels alignment.cpp attention.cpp fusion.cpp layout.cpp
  slow_kernel.cpp tensor_cores.cpp)
trainbench_sources(trainbench_analysis results gbench_in.cpp other_files.cpp result_files.cpp)
trainbench_sources(trainbench_analysis stats change_points.cpp estimate.cpp launches.cpp)
trainbench_sources(trainbench_analysis traces cards.cpp clock_offset.cpp cut_off.cpp device.cpp
  device_operators.cpp host.cpp idle.cpp kernel_names.cpp operator_cost.cpp operator_times.cpp
  recording.cpp spans.cpp summary.cpp trace_files.cpp trace_text.cpp)
trainbench_optimise_fully(stats/change_points.cpp traces/recording.cpp traces/trace_text.cpp)
target_link_libraries(trainbench_analysis
  PUBLIC trainbench_output PRIVATE Threads::Threads ZLIB::ZLIB)
