#include "runners/engine/schedule/worker.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "runners/engine/checkout/ignored_lines.hpp"
#include "runners/engine/schedule/joint_reply.hpp"
#include "runners/model/protocol/agent_config.hpp"
#include "runners/model/protocol/out_of_memory.hpp"
#include "runners/system/sandbox/sandbox.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"

namespace trainbench::inline engine {
namespace {

using namespace std::chrono_literals;

// A shell or a launcher in between reports a signal as 128 plus its number.
int signal_in(int status) { return status < 0 ? -status : status > 128 ? status - 128 : 0; }

Command speaking_the_protocol(Command command, const std::optional<RankCoordinator>& coordinator) {
  if (coordinator) {
    AgentConfig{.coordinator = coordinator->address(), .supervisor = inside_mark()}.add_to(
        command.env);
  }
  command.env[protocol_variable] = fmt::format("{},{}", request_descriptor, reply_descriptor);
  return command;
}

std::optional<Coverage> coverage_in(const Reply& reply) {
  if (reply.profile) return reply.profile->coverage;
  return reply.sample ? reply.sample->coverage : std::nullopt;
}

void lengthen(Reply& reply, SegmentKind kind, Seconds more) {
  if (!reply.sample || !reply.sample->job) return;
  for (auto& segment : reply.sample->job->segments) {
    if (segment.kind == kind) segment.seconds += more.count();
  }
}

}  // namespace

Worker::Worker(Program program, Paths& loaded)
    : program_(std::move(program)),
      loaded_(&loaded),
      coordinator_(program_.traits.may_have_ranks ? std::optional<RankCoordinator>(std::in_place)
                                                  : std::nullopt),
      process_(speaking_the_protocol(program_.command, coordinator_),
               {.in = request_descriptor, .out = reply_descriptor}) {
  send({.op = Op::open, .setup = program_.setup});
}

// A launcher such as srun has to see its tasks end, or it leaves them to its cluster.
Worker::~Worker() {
  const bool ranks = has_ranks();
  if (coordinator_) coordinator_->dismiss();
  process_.end(coordinator_ && coordinator_->is_partly_remote() ? 30s : idle_ && !ranks ? 1s : 0s);
}

void Worker::report_to(Paths& loaded) { loaded_ = &loaded; }

void Worker::send(const Request& request) {
  if (coordinator_) coordinator_->send(encode(request));
  if (!has_ranks()) process_.send(encode(request));
}

const Handshake& Worker::handshake() {
  if (handshake_) return *handshake_;
  const auto limit = std::max(program_.timeout, program_.traits.least_time_to_start);
  return handshake_.emplace(await({.op = Op::open}, limit).handshake.value());
}

std::uint64_t Worker::resident_bytes() const {
  auto total = resident_bytes_;
  for (const auto& [words, other] : delegates_) total += other ? other->resident_bytes_ : 0;
  return total;
}

bool Worker::may_block_others() {
  return std::ranges::any_of(process_.scan_tree(), holds_lock, &TreeMember::pid);
}

Reply Worker::ask(const Request& request, Seconds expected) {
  Worker* other = nullptr;
  if (request.op == Op::sample || request.op == Op::release) {
    if (const auto found = delegated_.find(*request.key); found != delegated_.end())
      other = found->second;
  }
  if (other == nullptr) {
    auto reply = ask_itself(request, expected);
    if (reply.delegate.empty() || !request.key) return reply;
    other = &delegate(reply.delegate);
    if (request.op == Op::prepare) delegated_[*request.key] = other;
  }
  other->set_deadline(deadline_);
  auto reply = other->ask_itself(request, expected);
  if (reply.delegate.empty()) return reply;
  give_up({Status::error, "the worker broke the protocol: a delegate may not delegate"});
}

Reply Worker::ask_itself(const Request& request, Seconds expected) {
  handshake();
  idle_ = false;
  stepped_ |= request.steps > 0;
  send(request);
  process_.resume();
  return await(request, program_.timeout + expected);
}

Worker& Worker::delegate(const std::vector<std::string>& words) {
  const auto [entry, added] = delegates_.try_emplace(words);
  if (added) {
    auto program = program_;
    program.command.argv = words;
    program.setup.device = handshake().environment.device;
    program.setup.threads = handshake().environment.threads;
    entry->second = std::make_unique<Worker>(std::move(program), *loaded_);
    entry->second->set_deadline(deadline_);
    try {
      entry->second->handshake();
    } catch (const Fault& fault) {
      if (fault.killed || fault.crashed) throw;
      entry->second.reset();
    }
  }
  if (entry->second) return *entry->second;
  throw Fault{Status::skipped, words.front() +
                                   " does not start as a worker; it may lack a package, or the GPU "
                                   "may admit only one process"};
}

bool Worker::ends_the_process(const Request& request, const Reply& reply) const {
  const auto coverage = coverage_in(reply);
  if (!coverage || !coverage->ended || !handshake_) return false;
  return std::ranges::any_of(handshake_->suites, [&](const SuiteSpec& suite) {
    return suite.sampling == Sampling::stretch &&
           (!request.key || suite.name == request.key->suite);
  });
}

Reply Worker::receive_reply(Op op, Seconds limit) {
  const auto decoded = [&](const std::string& line) {
    try {
      return decode_reply(line, op);
    } catch (const InputError& error) {
      give_up({Status::error, fmt::format("the worker broke the protocol: {}. It sent: {:.120}",
                                          error.what(), redacted(line))});
    }
  };
  const Seconds left = deadline_ - Clock::now();
  const auto received = process_.receive(std::min(limit, left), max_message_bytes,
                                         coordinator_ ? &*coordinator_ : nullptr);
  if (const auto* line = std::get_if<std::string>(&received)) return decoded(*line);
  const auto failure = std::get<Process::ReadFailure>(received);
  if (failure == Process::ReadFailure::timed_out && left < limit) {
    process_.end(0s);
    throw OutOfTime{};
  }
  if (failure == Process::ReadFailure::ended && op == Op::open && coordinator_ &&
      process_.wait(3s) == 0) {
    coordinator_->poll_events();
    if (!coordinator_->offer().empty()) return decoded(coordinator_->offer());
  }
  if (failure != Process::ReadFailure::elsewhere || !coordinator_->rank_error().empty())
    give_up_on(failure, op, limit);
  std::vector<Reply> replies;
  std::ranges::transform(coordinator_->take_answers(), std::back_inserter(replies), decoded);
  auto reply = joint_reply(std::move(replies));
  if (reply.handshake && coordinator_->is_partly_remote())
    reply.handshake->pausable = reply.handshake->traces = false;
  return reply;
}

Reply Worker::await(const Request& request, Seconds limit) {
  auto reply = receive_reply(request.op, limit);
  loaded_->insert(reply.loaded.begin(), reply.loaded.end());
  if (reply.handshake)
    loaded_->insert(reply.handshake->files.begin(), reply.handshake->files.end());
  if (reply.sample && reply.sample->job) {
    // A launcher or a wrapper runs before the agent does. Another node's clock would say nothing.
    const Seconds before = Seconds(reply.sample->job->started) - launched_.time_since_epoch();
    if (before > 0s && before < Clock::now() - launched_)
      lengthen(reply, SegmentKind::setup, before);
    auto& lines = reply.sample->job->lines;
    if (!lines.empty()) {
      const IgnoredLines ignored(*loaded_);
      for (auto& line : lines) line.source = ignored.removed_from(line.source);
    }
  }
  if (ends_the_process(request, reply)) {  // Only the exit status shows success.
    const auto replied = Clock::now();
    process_.end(std::clamp<Seconds>(deadline_ - Clock::now(), 0s, 30s));
    lengthen(reply, SegmentKind::shutdown, Clock::now() - replied);
    ended_ = true;
    if (process_.status().value_or(0) == 0) return reply;
    give_up(
        {Status::error, fmt::format("{} exited with status {} after {} steps", program_.traits.noun,
                                    *process_.status(), coverage_in(reply)->last)});
  }
  const auto members = request.op == Op::sample ? std::vector<TreeMember>{} : process_.scan_tree();
  if (const auto& said = handshake_ ? handshake_ : reply.handshake; !said || said->pausable)
    process_.pause();
  if (!members.empty()) resident_bytes_ = 0;
  for (const auto& member : members) {
    resident_bytes_ += member.resident_bytes;
    if (!program_.traits.is_benchs_own) mapped_.merge(mapped_code(member.pid));
  }
  std::erase_if(mapped_, belongs_to_sandbox);
  if (!members.empty()) loaded_->insert(mapped_.begin(), mapped_.end());
  idle_ = true;
  if (reply.status != Status::ok)
    throw Fault{.status = reply.status,
                .message = IgnoredLines(*loaded_).removed_from(reply.message),
                .checks = reply.checks};
  if (reply.profile && !reply.profile->sources.empty()) {
    const IgnoredLines ignored(*loaded_);
    for (auto& [place, line] : reply.profile->sources) line = ignored.removed_from(line);
  }
  return reply;
}

void Worker::give_up_on(Process::ReadFailure failure, Op op, Seconds limit) {
  const auto& traits = program_.traits;
  const auto& who = traits.noun;
  auto when = op == Op::open ? traits.before_handshake : traits.after_handshake;
  if (when.empty()) when = fmt::format("during '{}'", op);
  if (failure == Process::ReadFailure::elsewhere) {
    process_.wait(3s);  // The launcher may still print why the rank died.
    give_up({is_out_of_memory(process_.last_output()) ? Status::out_of_memory : Status::error,
             fmt::format("{} {}", coordinator_->rank_error(), traits.after_handshake)});
  }
  if (failure == Process::ReadFailure::timed_out && has_ranks())
    when = "as " + coordinator_->describe_stragglers();
  if (failure == Process::ReadFailure::timed_out) {
    give_up({Status::timeout,
             fmt::format("{} ran out of time ({}) {}; if it is only slow, raise --timeout", who,
                         format_seconds(limit.count()), when)});
  }
  if (failure == Process::ReadFailure::oversized) {
    give_up({Status::error, fmt::format("the worker broke the protocol: a message may hold {} MiB",
                                        max_message_bytes >> 20)});
  }
  process_.end(2s);
  const auto status = process_.status();
  if (!status) give_up({Status::error, "the worker closed its reply pipe"});
  const int signal = signal_in(*status);
  if (signal == 0) {
    give_up({is_out_of_memory(process_.last_output()) ? Status::out_of_memory : Status::error,
             fmt::format("{} exited with status {} {}", who, *status, when)});
  }
  if (signal == SIGKILL) {
    give_up({.status = Status::out_of_memory,
             .message = fmt::format(
                 "{} was killed (SIGKILL), as the kernel does when memory runs out", who),
             .killed = true});
  }
  give_up({.status = Status::error,
           .message = fmt::format("{} crashed {} ({})", who, when, strsignal(signal)),
           .killed = signal == SIGTERM,
           .crashed = signal != SIGTERM});
}

void Worker::give_up(Fault fault) {
  process_.end(0s);
  if (const auto output = process_.last_output(); !output.empty())
    fault.message += "\nIts last output:\n" + IgnoredLines(*loaded_).removed_from(output);
  throw fault;
}

}  // namespace trainbench::inline engine
