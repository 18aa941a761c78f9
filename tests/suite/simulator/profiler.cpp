// Does for the simulator what CUPTI does for CUDA, so that PyTorch's own profiler writes its trace.
#include <libkineto.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>

#include "tests/suite/simulator/simulator.hpp"

namespace trainbench::simulator {
namespace {

using libkineto::ActivityType;

std::mutex log_mutex;
std::unique_ptr<libkineto::CpuTraceBuffer> activity_log;  // while the profiler runs

std::int64_t nanoseconds_since_1970(Time time) {
  static const auto offset = std::chrono::system_clock::now().time_since_epoch() -
                             std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::nanoseconds(time.time_since_epoch() + offset).count();
}

void add_activity(ActivityType kind, const Interval& interval, int process, int thread,
                  std::size_t correlation) {
  static const libkineto::TraceSpan span(0, 0, "sim");
  activity_log->emplace_activity(span, kind, interval.name);
  auto& activity = *activity_log->activities.back();
  activity.startTime = nanoseconds_since_1970(interval.start);
  activity.endTime = nanoseconds_since_1970(interval.end) + 100;  // nothing real takes no time
  activity.device = process;
  activity.resource = thread;
  activity.addMetadata("correlation", correlation);
}

struct Session final : libkineto::IActivityProfilerSession {
  void start() override {
    const std::scoped_lock lock(log_mutex);
    activity_log = std::make_unique<libkineto::CpuTraceBuffer>();
  }
  void stop() override {
    const std::scoped_lock lock(log_mutex);
    kept = std::move(activity_log);
  }
  using IActivityProfilerSession::processTrace;
  void processTrace(libkineto::ActivityLogger& logger) override {
    for (const auto& activity : kept->activities) activity->log(logger);
  }
  std::unique_ptr<libkineto::CpuTraceBuffer> getTraceBuffer() override { return std::move(kept); }
  std::vector<std::string> errors() override { return {}; }
  std::unique_ptr<libkineto::DeviceInfo> getDeviceInfo() override { return {}; }
  std::vector<libkineto::ResourceInfo> getResourceInfos() override { return {}; }

  std::unique_ptr<libkineto::CpuTraceBuffer> kept;
};

struct Profiler final : libkineto::IActivityProfiler {
  using Targets = std::set<ActivityType>;
  using Started = std::unique_ptr<libkineto::IActivityProfilerSession>;

  const std::string& name() const override { return title; }
  const Targets& availableActivities() const override { return kinds; }
  Started configure(const Targets&, const libkineto::Config&) override {
    return std::make_unique<Session>();
  }
  Started configure(std::int64_t, std::int64_t, const Targets&, const libkineto::Config&) override {
    return std::make_unique<Session>();
  }

  std::string title = "sim";
  Targets kinds{ActivityType::PRIVATEUSE1_RUNTIME, ActivityType::CONCURRENT_KERNEL,
                ActivityType::GPU_MEMCPY};
};

[[maybe_unused]] const bool profiler_registered = [] {
  libkineto::api().registerProfilerFactory([] { return std::make_unique<Profiler>(); });
  return true;
}();

}  // namespace

void note_call(const char* name, Time start, const Interval& work) {
  const std::scoped_lock lock(log_mutex);
  if (!activity_log) return;
  const auto correlation = activity_log->activities.size() + 1;
  add_activity(ActivityType::PRIVATEUSE1_RUNTIME, {name, start, std::chrono::steady_clock::now()},
               getpid(), static_cast<int>(syscall(SYS_gettid)), correlation);
  if (work.name == nullptr) return;
  const bool copies = std::string_view(work.name).starts_with("Memcpy");
  add_activity(copies ? ActivityType::GPU_MEMCPY : ActivityType::CONCURRENT_KERNEL, work, 0, 0,
               correlation);
}

}  // namespace trainbench::simulator
