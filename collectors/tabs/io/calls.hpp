#pragma once

#include <array>

#include "model/builder.hpp"

namespace kerntop {

struct IoCall {
  const char* name;
  bool writes;
  bool vector;
};

constexpr std::array<IoCall, 10> kIoCalls{{{"read", false, false},
                                           {"write", true, false},
                                           {"pread64", false, false},
                                           {"pwrite64", true, false},
                                           {"readv", false, true},
                                           {"writev", true, true},
                                           {"preadv", false, true},
                                           {"pwritev", true, true},
                                           {"preadv2", false, true},
                                           {"pwritev2", true, true}}};

// Calls of one kind with one result.
struct IoTotals {
  Value calls = 0;
  Value requested_bytes = 0;
  Value bytes = 0;
  Value wait_ns = 0;

  void add(const IoTotals& more) {
    calls += more.calls;
    requested_bytes = combine(Rule::sum, requested_bytes, more.requested_bytes);
    bytes = saturating_sum(bytes, more.bytes);
    wait_ns = combine(Rule::sum, wait_ns, more.wait_ns);
  }
};

// Such as EAGAIN; null for 0.
LabelPtr error_label(uint32_t error);
void add_io_fact(SnapshotBuilder& into, const Task& task, size_t call, const LabelPtr& error,
                 const LabelPtr& file, const IoTotals& totals);

}  // namespace kerntop
