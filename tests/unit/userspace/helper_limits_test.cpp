#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/failure.hpp"
#include "base/units.hpp"
#include "collectors/loading/privileges.hpp"
#include "collectors/userspace/helper/confinement.hpp"
#include "collectors/userspace/helper/job.hpp"
#include "collectors/userspace/helper/process_jobs.hpp"
#include "collectors/userspace/process/live_process.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {

TEST_CASE("a parser can open nothing, reach nobody, and take only so much memory") {
  const auto [reading, writing] = make_pipe();
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    const pid_t self = getpid();
    confine_parser(parent);
    const auto can_map = [](size_t bytes) {
      return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
    };
    const std::array<bool, 6> allowed{open("/", O_RDONLY) >= 0,  socket(AF_UNIX, SOCK_STREAM, 0) >= 0,
                                      kill(self, 0) == 0,        fcntl(writing.get(), F_SETOWN, self) == 0,
                                      can_map(2 * kParserBytes), can_map(4096)};
    try {
      fail("it must still be able to throw");
    } catch (const Failure&) {
      write_all(writing.get(), {reinterpret_cast<const char*>(allowed.data()), allowed.size()});
    }
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  REQUIRE(status == 0);
  std::array<bool, 6> allowed{};
  REQUIRE(read(reading.get(), allowed.data(), allowed.size()) == 6);
  CHECK(allowed == std::array{false, false, false, false, false, true});
}

TEST_CASE("reading a process's memory faults no page in") {
  const auto page = static_cast<size_t>(page_bytes());
  auto* pages =
      static_cast<char*>(mmap(nullptr, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(pages, 4 * page, MADV_NOHUGEPAGE);
  pages[page - 1] = 'a';
  pages[2 * page] = 'b';
  Job job({{{getpid(), getpid()}}}, -1);
  const std::unique_ptr<Process> process = job.open_process(getpid());
  Memory& memory = process->memory();
  const auto start = reinterpret_cast<uint64_t>(pages);
  CHECK(memory.read(start + page - 1, 3 * page) ==
        'a' + std::string(page, '\0') + 'b' + std::string(2 * page - 2, '\0'));
  CHECK(memory.get(start + page) == 0);
  CHECK(memory.read(0, 8).empty());
  CHECK(memory.read(UINT64_MAX - 4, 8).empty());
  std::array<unsigned char, 4> resident{};
  mincore(pages, 4 * page, resident.data());
  CHECK(resident == std::array<unsigned char, 4>{1, 0, 1, 0});
  munmap(pages, 4 * page);
}

TEST_CASE("shared memory that a process has not mapped in is read all the same") {
  const Fd file(memfd_create("shared", 0));
  write_all(file.get(), "kept in the file");
  void* page = mmap(nullptr, 1, PROT_READ, MAP_SHARED, file.get(), 0);
  Job job({{{getpid(), getpid()}}}, -1);
  const std::string found =
      job.open_process(getpid())->memory().c_string(reinterpret_cast<uint64_t>(page), 4);
  // Only root may open what has no path.
  CHECK(found == (has_capability(CAP_SYS_ADMIN) ? "kept" : ""));
  CHECK(job.open_process(getppid()) == nullptr);
  munmap(page, 1);
}

TEST_CASE("reads end with their budget, and with what was copied") {
  ByteRuns runs;
  add_run(runs, 14, "efgh");
  add_run(runs, 10, "ab");
  add_run(runs, 11, "BCDE");
  add_run(runs, 20, "z");
  REQUIRE(runs == ByteRuns{{10, "aBCDEfgh"}, {20, "z"}});
  CopiedMemory memory(runs);
  CHECK(memory.read(16, 8) == "gh");
  CHECK(memory.read(9, 8).empty());
  CHECK_THROWS_WITH(memory.get(11), "its memory is changing or damaged");
  memory.set_budget(Memory::kLeastChargeBytes);
  CHECK(memory.get<char>(20) == 'z');
  CHECK_THROWS_WITH(memory.get<char>(20), "there is too much of its memory to read");
}

TEST_CASE("after a burst, names get a twentieth of a CPU") {
  CpuAllowance allowance(kSecond);
  int64_t spent = 0;
  for (int64_t now = kSecond; now < 1000 * kSecond; now += kSecond) {
    if (allowance.is_spent(now)) continue;
    allowance.spend(200 * kMillisecond, now);
    spent += 200 * kMillisecond;
  }
  CHECK((spent >= 50 * kSecond && spent <= 52 * kSecond));
}

}  // namespace kerntop
