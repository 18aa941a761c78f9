// A finding names one cause of slowness. docs/reference/findings.md describes each kind.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runners/system/text/names.hpp"

namespace trainbench::inline schema {

enum class FindingKind {
  repeated_batches,
  host_reads,
  op_loop,
  evaluation_in_step,
  unused_results,
  upscaled_input,
  mixed_layout,
  garbage_collection,
  float64,
  slow_precision,
  padding,
  unused_gradients,
  repeated_work,
  recomputation,
  repeated_backward,
  discarded_results,
  denormals,
  unfused_attention,
  growing_step,
  graph_kept,
  growing_memory,
  file_writes,
  slow_line,
  dense_embedding,
  slow_optimizer,
  costly_operator,
  recompilation,
  too_many_threads,
  too_few_threads,
  anomaly_mode,
  onednn_off,
  cudnn_off,
  tracemalloc,
  python_tracer,
  competing_thread,
  small_batch,
  data_stall,
  synchronisation,
  copies,
  host_bound,
  allocator_churn,
  new_shapes,
  blocking_launches,
  communication,
  straggler,
  no_tensor_cores,
  misaligned_matmul,
  slow_layout,
  unfused_elementwise,
  slow_kernel,
  slow_start,
  compute_bound
};
constexpr auto names_of(FindingKind) {
  return std::array{"repeated_batches",
                    "host_reads",
                    "op_loop",
                    "evaluation_in_step",
                    "unused_results",
                    "upscaled_input",
                    "mixed_layout",
                    "garbage_collection",
                    "float64",
                    "slow_precision",
                    "padding",
                    "unused_gradients",
                    "repeated_work",
                    "recomputation",
                    "repeated_backward",
                    "discarded_results",
                    "denormals",
                    "unfused_attention",
                    "growing_step",
                    "graph_kept",
                    "growing_memory",
                    "file_writes",
                    "slow_line",
                    "dense_embedding",
                    "slow_optimizer",
                    "costly_operator",
                    "recompilation",
                    "too_many_threads",
                    "too_few_threads",
                    "anomaly_mode",
                    "onednn_off",
                    "cudnn_off",
                    "tracemalloc",
                    "python_tracer",
                    "competing_thread",
                    "small_batch",
                    "data_stall",
                    "synchronisation",
                    "copies",
                    "host_bound",
                    "allocator_churn",
                    "new_shapes",
                    "blocking_launches",
                    "communication",
                    "straggler",
                    "no_tensor_cores",
                    "misaligned_matmul",
                    "slow_layout",
                    "unfused_elementwise",
                    "slow_kernel",
                    "slow_start",
                    "compute_bound"};
}

// Says what a finding's share is.
enum class Stake {
  saving,   // A cure would save about this much.
  ceiling,  // A cure that reached the floor would save this much.
  cost,     // The cause takes this much, and what a cure would leave of it is unknown.
};
constexpr auto names_of(Stake) { return std::array{"saving", "ceiling", "cost"}; }

struct Finding {
  std::string id;
  FindingKind kind = FindingKind::compute_bound;
  std::string message;
  double share = 0;
  Stake stake = Stake::saving;
  std::string remedy;
  std::string location;
  std::optional<std::int64_t> rank;  // In a job with several ranks, this one is at fault.
  std::string source;                // The source text at `location` is kept for display.
  std::string lever;                 // This lever of `bench tune` applies the remedy.
};

// Gives "a cure would save about 31% of the step", or nothing if the finding has no share.
std::string stake_text(const Finding& finding);

}  // namespace trainbench::inline schema
