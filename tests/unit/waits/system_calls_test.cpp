#include "collectors/kernel/system_calls.hpp"

#include "collectors/waits/mechanism.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {

TEST_CASE("each system call stands once in the table, under its own number") {
#define SYSTEM_CALL(called, x86, arm64, argument, sleep)   \
  if (const int number = CALL_##called; number != NO_CALL) \
    CHECK(std::string(known_call(number)->name) == #called);
#include "bpf/common/system_calls.def"
#undef SYSTEM_CALL
  CHECK(known_call(NO_CALL) == nullptr);
}

TEST_CASE("a sleep on a timer or for a new connection is not looked into") {
  CHECK((sleep_in_call(CALL_clock_nanosleep) & sleeps_of_interest()) == 0);
  CHECK((sleep_in_call(CALL_accept4) & sleeps_of_interest()) == 0);
  CHECK((sleep_in_call(CALL_write) & sleeps_of_interest()) != 0);
}

}  // namespace kerntop
