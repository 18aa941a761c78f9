#include "runners/suite/worker/failure.hpp"

#include <c10/util/Exception.h>

#include "runners/model/protocol/out_of_memory.hpp"
#include "runners/suite/suite.hpp"
#include "runners/suite/worker/device.hpp"

namespace trainbench {

Reply current_failure(c10::Device device) {
  try {
    throw;
  } catch (const Skipped& skipped) {
    return {.status = Status::skipped, .message = skipped.reason};
  } catch (const WrongResult& wrong) {
    return {.status = Status::invalid,
            .message = wrong.detail,
            .checks = {{.name = wrong.check, .detail = wrong.detail}}};
  } catch (const c10::OutOfMemoryError& error) {
    return {.status = Status::out_of_memory, .message = error.what_without_backtrace()};
  } catch (const c10::Error& error) {
    const std::string message = error.what_without_backtrace();
    return {.status = is_out_of_memory(message, memory_fill(device)) ? Status::out_of_memory
                                                                     : Status::error,
            .message = message};
  } catch (const std::bad_alloc&) {
    return {.status = Status::out_of_memory, .message = "the host could not allocate memory"};
  } catch (const std::exception& error) {
    return {.status = Status::error, .message = error.what()};
  }
}

}  // namespace trainbench
