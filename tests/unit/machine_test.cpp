#include <map>
#include <random>

#include "collectors/loading/hook_costs.hpp"
#include "collectors/machine/figures.hpp"
#include "collectors/machine/memory_budget.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {

TEST_CASE("the machine's figures are the changes in /proc, and unknown where it has none") {
  static std::map<std::string, std::string> files;
  files = {{"/proc/stat", "cpu  100 0 50 900 7 1 1 0 0 0\ncpu0 1\ncpu1 1\nctxt 5\n"},
           {"/proc/meminfo", "MemTotal: 1000 kB\nMemAvailable: 400 kB\nSwapTotal: 50 kB\nSwapFree: 20 kB\n"},
           {"/proc/pressure/io", "some avg10=41.40 avg60=1.00\n"},
           {"/proc/diskstats", "8 0 sda 0 0 0 0 0 0 0 0 0 10 0\n8 16 sdb 0 0 0 0 0 0 0 0 0 900 0\n"}};
  MachineFigures figures([](const char* path) { return files[path]; });
  Frame first;
  figures.fill(first);
  CHECK(find_field<int64_t>(first.machine, "user_ns") == nullptr);
  files["/proc/stat"] = "cpu  130 10 70 950 5 2 4 6 0 0\ncpu0 1\ncpu1 1\nctxt 9\n";
  files["/proc/diskstats"] = "8 0 sda 0 0 0 0 0 0 0 0 0 310 0\n8 16 sdb 0 0 0 0 0 0 0 0 0 910 0\n";
  Frame frame;
  figures.fill(frame);
  const std::map<std::string, int64_t> expected{{"cpus", 2},
                                                {"user_ns", 400 * kMillisecond},
                                                {"system_ns", 200 * kMillisecond},
                                                {"irq_ns", 40 * kMillisecond},
                                                {"steal_ns", 60 * kMillisecond},
                                                {"iowait_ns", 0},
                                                {"memory_bytes", 1000 * 1024},
                                                {"available_bytes", 400 * 1024},
                                                {"swap_used_bytes", 30 * 1024},
                                                {"io_pressure", 41},
                                                {"disk_busy_ns", 300 * kMillisecond}};
  for (const auto& [name, value] : expected) CHECK(*find_field<int64_t>(frame.machine, name) == value);
  CHECK(*find_field<std::string>(frame.machine, "busiest_disk") == "sda");
  CHECK(find_field<int64_t>(frame.machine, "cpu_pressure") == nullptr);
}

TEST_CASE("the memory budget shrinks buffers first, then leaves out streaming, and then refuses") {
  constexpr int64_t kMebibyte = MemoryBudget::kMebibyte;
  const MemoryBudget::Wishes wishes{8, 100, 4096, 8 * kMebibyte, 2, 0};
  const auto with = [&](int64_t mebibytes) { return MemoryBudget::fit(wishes, mebibytes * kMebibyte); };
  CHECK((!with(2048).shrunk && with(2048).buffer_bytes == wishes.buffer_bytes));
  CHECK((with(300).streaming_fits && with(300).shrunk && with(300).buffer_bytes < 2 * kMebibyte));
  CHECK((with(140).core_fits && !with(140).streaming_fits));
  CHECK_FALSE(with(50).core_fits);

  std::mt19937_64 random(9);
  for (int round = 0; round < 1000; ++round) {
    const auto cpus = static_cast<int64_t>(1 + random() % 256);
    const auto left = static_cast<int64_t>(random() % 8192) * kMebibyte;
    const MemoryBudget budget =
        MemoryBudget::fit({cpus, 1000, 65536, 8 * kMebibyte, 3, 32 * kMebibyte}, left);
    const int64_t streaming =
        budget.streaming_fits ? MemoryBudget::new_buffer_bytes(cpus) + 3 * cpus * budget.buffer_bytes : 0;
    REQUIRE((streaming == 0 || budget.core_bytes + streaming <= left / 4));
  }
}

TEST_CASE("a long history gives way to the machine's threads") {
  constexpr size_t kMebibyte = MemoryBudget::kMebibyte;
  const MemoryBudget budget{.history_bytes = 32 * kMebibyte};
  CHECK(budget.long_history_bytes(MachineFigures::threads_in("0.09 0.04 0.01 2/1024 777\n")) ==
        29 * kMebibyte);
  CHECK(budget.long_history_bytes(11'000) == 0);
}

TEST_CASE("a hook's price falls with the time of a system call, but never rises, and never reaches nothing") {
  using hook_cost::kSlowCallNs;
  CHECK(hook_cost::of(10, 400, kSlowCallNs) == 4000);
  CHECK(hook_cost::of(10, 400, kSlowCallNs * 2 / 5) == 1600);
  CHECK(hook_cost::of(10, 400, kSlowCallNs * 20) == 4000);
  CHECK(hook_cost::of(10, 400, 0) == 800);
}

}  // namespace kerntop
