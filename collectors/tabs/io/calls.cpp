#include "collectors/tabs/io/calls.hpp"

#include <cstring>

namespace kerntop {

LabelPtr error_label(uint32_t error) {
  static const auto common = [] {
    std::array<LabelPtr, 134> labels;
    for (size_t number = 1; number < labels.size(); ++number) {
      if (const char* name = strerrorname_np(static_cast<int>(number))) labels.at(number) = named_label(name);
    }
    return labels;
  }();
  if (error == 0 || (error < common.size() && common.at(error))) return common.at(error);
  return named_label("errno " + std::to_string(error));
}

void add_io_fact(SnapshotBuilder& into, const Task& task, size_t call, const LabelPtr& error,
                 const LabelPtr& file, const IoTotals& totals) {
  static const auto names = [] {
    std::array<LabelPtr, kIoCalls.size()> labels;
    for (size_t index = 0; index < labels.size(); ++index)
      labels.at(index) = named_label(kIoCalls.at(index).name);
    return labels;
  }();
  if (totals.calls == 0) return;
  const IoTotals read = kIoCalls.at(call).writes ? IoTotals() : totals;
  const IoTotals written = kIoCalls.at(call).writes ? totals : IoTotals();
  const Value failed = error ? 1 : 0;
  const std::array<NamedLabel, 3> labels{{{"syscall", names.at(call)}, {"error", error}, {"file", file}}};
  const std::array<NamedValue, 11> values{{{"reads", read.calls},
                                           {"read_requested_bytes", read.requested_bytes},
                                           {"read_bytes", read.bytes},
                                           {"read_errors", read.calls * failed},
                                           {"writes", written.calls},
                                           {"write_requested_bytes", written.requested_bytes},
                                           {"write_bytes", written.bytes},
                                           {"write_errors", written.calls * failed},
                                           {"errors", totals.calls * failed},
                                           {"bytes", totals.bytes},
                                           {"wait_ns", totals.wait_ns}}};
  // Only the source that sees files has that dimension.
  into.add_all(task, std::span(labels).first(file ? 3 : 2), values);
}

}  // namespace kerntop
