// Prints the tracer's seccomp filter as C++. The build runs this program and compiles its output,
// so that `bench` does not need libseccomp.
#include <fcntl.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <span>

#include <fmt/format.h>

#include "runners/system/sandbox/backends.hpp"
#include "runners/system/sandbox/calls.hpp"

namespace {

using namespace trainbench;

constexpr auto handled = [] {
  std::array<long, Calls::all().size()> numbers{};
  std::ranges::transform(Calls::all(), numbers.begin(), &Calls::Call::number);
  return numbers;
}();

int checked(int result, const char* what) {
  if (result >= 0) return result;
  fmt::print(stderr, "libseccomp 2.5 or later is needed, and this one fails at {}\n", what);
  std::exit(1);
}

int number_of(const char* call) { return checked(seccomp_syscall_resolve_name(call), call); }

}  // namespace

int main() {
  // Programs do without these calls, as on an older kernel. The same goes for any call that is
  // newer than this code, and for those of other architectures.
  constexpr int fchmodat2 = 452;  // libseccomp 2.5.4 does not know these two by name.
  constexpr int mseal = 462;
  const std::set withheld{number_of("io_uring_setup"), number_of("openat2"), fchmodat2,
                          number_of("open_by_handle_at")};
  constexpr int newest_known = mseal;
  constexpr auto absent = SCMP_ACT_ERRNO(ENOSYS);
  constexpr auto trace = SCMP_ACT_TRACE(0);
  auto* filter = seccomp_init(absent);
  checked(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, absent), "other architectures");
  checked(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "a binary search");

  // libseccomp silently drops some rules that overlap, so check the filter after changing these.
  const scmp_arg_cmp preloaded{5, SCMP_CMP_EQ, preload_token};
  const scmp_arg_cmp not_preloaded{5, SCMP_CMP_NE, preload_token};
  for (int call = 0; call <= newest_known; ++call) {
    const auto rule = [&](std::uint32_t action, auto... conditions) {
      checked(seccomp_rule_add(filter, action, call, sizeof...(conditions), conditions...),
              "a rule");
    };
    if (call == SYS_openat) {
      rule(trace, not_preloaded);
      for (const unsigned writes : {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC})
        rule(trace, scmp_arg_cmp{2, SCMP_CMP_MASKED_EQ, writes, writes});
      rule(SCMP_ACT_ALLOW, preloaded,
           scmp_arg_cmp{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, 0});
    } else if (call == SYS_newfstatat) {
      const scmp_arg_cmp has_a_path{3, SCMP_CMP_MASKED_EQ, AT_EMPTY_PATH, 0};
      rule(trace, has_a_path, not_preloaded);
      rule(SCMP_ACT_ALLOW, has_a_path, preloaded);
      // glibc implements fstat this way.
      rule(SCMP_ACT_ALLOW, scmp_arg_cmp{3, SCMP_CMP_MASKED_EQ, AT_EMPTY_PATH, AT_EMPTY_PATH});
    } else if (!withheld.contains(call)) {
      rule(std::ranges::count(handled, call) > 0 ? trace : SCMP_ACT_ALLOW);
    }
  }

  std::array<sock_filter, BPF_MAXINSNS> code{};
  const int file = memfd_create("filter", 0);
  checked(seccomp_export_bpf(filter, file), "the export");
  const auto bytes = checked(static_cast<int>(pread(file, code.data(), sizeof code, 0)), "a read");
  fmt::print(
      "#include \"runners/system/sandbox/backends.hpp\"\n"
      "std::vector<sock_filter> trainbench::sys::seccomp_filter() {{ return {{\n");
  for (const auto& step : std::span(code).first(bytes / sizeof(sock_filter)))
    fmt::print("{{{}, {}, {}, {}}},\n", step.code, step.jt, step.jf, step.k);
  fmt::print("}}; }}\n");
}
