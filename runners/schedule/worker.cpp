#include "runners/schedule/worker.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "runners/disk/protection.hpp"
#include "runners/protocol/out_of_memory.hpp"
#include "runners/schedule/team_reply.hpp"
#include "runners/text/error.hpp"
#include "runners/text/secrets.hpp"
#include "runners/versions/ignored_lines.hpp"

namespace trainbench {
namespace {

using namespace std::chrono_literals;

// A shell or a launcher in between reports a signal as 128 plus its number.
int signal_in(int status) { return status < 0 ? -status : status > 128 ? status - 128 : 0; }

Command speaking_the_protocol(Command command, const std::optional<Team>& team) {
  if (team) {
    command.variables[team_variable] = team->address();
    command.variables[inside_variable] = inside_mark();
  }
  command.variables[protocol_variable] = fmt::format("{},{}", request_descriptor, reply_descriptor);
  return command;
}

std::optional<Coverage> coverage_in(const Reply& reply) {
  if (reply.profile) return reply.profile->coverage;
  return reply.sample ? reply.sample->coverage : std::nullopt;
}

}  // namespace

Worker::Worker(Program program, Paths& loaded)
    : program_(std::move(program)),
      loaded_(&loaded),
      team_(program_.manner.may_have_ranks ? std::optional<Team>(std::in_place) : std::nullopt),
      process_(speaking_the_protocol(program_.command, team_),
               {.in = request_descriptor, .out = reply_descriptor}) {
  send({.op = Op::open, .setup = program_.setup});
}

// A launcher such as srun has to see its tasks end, or it leaves them to its cluster.
Worker::~Worker() {
  const bool ranks = has_ranks();
  if (team_) team_->dismiss();
  process_.end(team_ && team_->is_partly_away() ? 30s : idle_ && !ranks ? 1s : 0s);
}

void Worker::report_to(Paths& loaded) { loaded_ = &loaded; }

void Worker::send(const Request& request) {
  if (team_) team_->send(encode(request));
  if (!has_ranks()) process_.send(encode(request));
}

const Greeting& Worker::greeting() {
  if (greeting_) return *greeting_;
  const auto limit = std::max(program_.timeout, program_.manner.least_time_to_start);
  return greeting_.emplace(await({.op = Op::open}, limit).greeting.value());
}

std::uint64_t Worker::resident_bytes() const {
  auto total = resident_bytes_;
  for (const auto& [words, other] : delegates_) total += other ? other->resident_bytes_ : 0;
  return total;
}

bool Worker::may_block_others() {
  return std::ranges::any_of(process_.survey_tree(), holds_lock, &TreeMember::pid);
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
  greeting();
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
    program.command.words = words;
    program.setup.device = greeting().environment.device;
    program.setup.threads = greeting().environment.threads;
    entry->second = std::make_unique<Worker>(std::move(program), *loaded_);
    entry->second->set_deadline(deadline_);
    try {
      entry->second->greeting();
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
  if (!coverage || !coverage->ended || !greeting_) return false;
  return std::ranges::any_of(greeting_->suites, [&](const SuiteSpec& suite) {
    return suite.sampling == Sampling::stretch &&
           (!request.key || suite.name == request.key->suite);
  });
}

Reply Worker::hear(Op op, Seconds limit) {
  const auto decoded = [&](const std::string& line) {
    try {
      return decode_reply(line, op);
    } catch (const InputError& error) {
      give_up({Status::error, fmt::format("the worker broke the protocol: {}. It sent: {:.120}",
                                          error.what(), redacted(line))});
    }
  };
  const Seconds left = deadline_ - Clock::now();
  const auto heard =
      process_.receive(std::min(limit, left), max_message_bytes, team_ ? &*team_ : nullptr);
  if (const auto* line = std::get_if<std::string>(&heard)) return decoded(*line);
  const auto silence = std::get<Process::Silence>(heard);
  if (silence == Process::Silence::timed_out && left < limit) {
    process_.end(0s);
    throw OutOfTime{};
  }
  if (silence == Process::Silence::ended && op == Op::open && team_ && process_.wait(3s) == 0) {
    team_->attend();
    if (!team_->offer().empty()) return decoded(team_->offer());
  }
  if (silence != Process::Silence::elsewhere || !team_->trouble().empty())
    give_up_on(silence, op, limit);
  std::vector<Reply> replies;
  std::ranges::transform(team_->take_answers(), std::back_inserter(replies), decoded);
  auto reply = joint_reply(std::move(replies));
  if (reply.greeting && team_->is_partly_away())
    reply.greeting->pausable = reply.greeting->traces = false;
  return reply;
}

Reply Worker::await(const Request& request, Seconds limit) {
  auto reply = hear(request.op, limit);
  loaded_->insert(reply.loaded.begin(), reply.loaded.end());
  if (reply.greeting) loaded_->insert(reply.greeting->files.begin(), reply.greeting->files.end());
  if (ends_the_process(request, reply)) {  // only its exit status tells whether it ended well
    process_.end(std::clamp<Seconds>(deadline_ - Clock::now(), 0s, 30s));
    ended_ = true;
    if (process_.status().value_or(0) == 0) return reply;
    give_up(
        {Status::error, fmt::format("{} exited with status {} after {} steps", program_.manner.noun,
                                    *process_.status(), coverage_in(reply)->last)});
  }
  const auto members =
      request.op == Op::sample ? std::vector<TreeMember>{} : process_.survey_tree();
  if (const auto& said = greeting_ ? greeting_ : reply.greeting; !said || said->pausable)
    process_.pause();
  if (!members.empty()) resident_bytes_ = 0;
  for (const auto& member : members) {
    resident_bytes_ += member.resident_bytes;
    if (!program_.manner.is_benchs_own) mapped_.merge(mapped_code(member.pid));
  }
  std::erase_if(mapped_, belongs_to_protection);
  if (!members.empty()) loaded_->insert(mapped_.begin(), mapped_.end());
  idle_ = true;
  if (reply.status != Status::ok)
    throw Fault{reply.status, IgnoredLines(*loaded_).removed_from(reply.message)};
  if (reply.profile && !reply.profile->sources.empty()) {
    const IgnoredLines ignored(*loaded_);
    for (auto& [place, line] : reply.profile->sources) line = ignored.removed_from(line);
  }
  return reply;
}

void Worker::give_up_on(Process::Silence silence, Op op, Seconds limit) {
  const auto& manner = program_.manner;
  const auto& who = manner.noun;
  auto when = op == Op::open ? manner.before_greeting : manner.after_greeting;
  if (when.empty()) when = fmt::format("during '{}'", op);
  if (silence == Process::Silence::elsewhere) {
    process_.wait(3s);  // for the launcher's own account
    give_up({speaks_of_memory(process_.last_output()) ? Status::out_of_memory : Status::error,
             fmt::format("{} {}", team_->trouble(), manner.after_greeting)});
  }
  if (silence == Process::Silence::timed_out && has_ranks()) when = "as " + team_->laggards();
  if (silence == Process::Silence::timed_out) {
    give_up({Status::timeout,
             fmt::format("{} ran out of time ({}) {}; if it is only slow, raise --timeout", who,
                         format_seconds(limit.count()), when)});
  }
  if (silence == Process::Silence::oversized) {
    give_up({Status::error, fmt::format("the worker broke the protocol: a message may hold {} MiB",
                                        max_message_bytes >> 20)});
  }
  process_.end(2s);
  const auto status = process_.status();
  if (!status) give_up({Status::error, "the worker closed its reply pipe"});
  const int signal = signal_in(*status);
  if (signal == 0) {
    give_up({speaks_of_memory(process_.last_output()) ? Status::out_of_memory : Status::error,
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

}  // namespace trainbench
