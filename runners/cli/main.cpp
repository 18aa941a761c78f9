#include <cstdio>
#include <exception>

#include "runners/cli/arguments.hpp"
#include "runners/model/record/record.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/process/interrupt.hpp"
#include "runners/system/text/error.hpp"

int main(int argc, char** argv) {
  using namespace trainbench;
  try {
    const int status = dispatch({argv + 1, argv + argc});
    if (std::fflush(stdout) != 0) throw InputError("cannot write to standard output");
    return status;
  } catch (const Interrupted& interrupted) {
    return 128 + interrupted.signal;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench: %s\n", printable(error.what()).c_str());
    return static_cast<int>(Exit::bad_input);
  }
}
