// Hangs on a terminal, a child, a core dump's handler or a fanotify listener, and their healthy look-alikes.
#include <sys/fanotify.h>
#include <termios.h>

#include <fstream>

#include "tests/guest/waits/hang_support.hpp"

namespace workload {
namespace {

// With "read", its master is read slowly, and with "paused" its output is stopped.
void terminal(const Arguments& arguments) {
  const int master = must(posix_openpt(O_RDWR | O_NOCTTY));
  must(unlockpt(master));
  const int line = must(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY));
  const int reader = in_child(
      "emulator", [] {},
      [&] {
        for (char byte = 0; arguments.is(1, "read"); pause_for(0.1)) must(read(master, &byte, 1));
      });
  close(master);
  if (arguments.is(1, "paused")) must(tcflow(line, TCOOFF));
  announce(arguments.is(1, "paused") ? 0 : reader);
  flood(line);
}

// Becomes a shell that runs something in the way that WAY says. FILE is locked all the while.
void parent(const Arguments& arguments) {
  const std::map<std::string_view, const char*> scripts{
      {"command", "flock $0 true; :"},
      {"pipeline", "flock $0 true | cat; :"},
      {"substitution", "answer=$(exec flock $0 true); :"},
      {"timeout", "exec timeout --foreground 1d flock $0 true"},
      {"healthy", "sleep 1d; :"},
      {"background", "flock $0 true & sleep 1d; :"}};
  // The holder is no child of the shell's.
  const Pipe go;
  const int shell = in_child(
      "sh", [] {},
      [&] {
        go.receive();
        execl("/bin/sh", "sh", "-c", scripts.at(arguments.text(1)), arguments.text(0), nullptr);
      });
  take_flock(arguments.text(0));
  announce(getpid(), shell);
  go.send();
}

void crash(const Arguments& /*arguments*/) {
  announce(in_thread([] {}));
  abort();
}

void scanner(const Arguments& arguments) {
  prctl(PR_SET_NAME, "scanner");
  close(open_for_locking(arguments.text(0)));
  const int group = must(fanotify_init(FAN_CLASS_CONTENT, O_RDONLY));
  must(fanotify_mark(group, FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD, arguments.text(0)));
  say("{}");
}

// A child reads this process's memory, where FILE is mapped. While FILE's disk is slow, that holds mmap_lock.
void inspected(const Arguments& arguments) {
  prctl(PR_SET_NAME, "api");
  void* mapped = mmap(nullptr, 1, PROT_READ, MAP_SHARED, must(open(arguments.text(0), O_RDONLY)), 0);
  const int memory = must(open(fmt::format("/proc/{}/mem", getpid()).c_str(), O_RDONLY));
  const int inspector = in_child(
      "inspector", [] {},
      [&] {
        char byte = 0;
        must(pread(memory, &byte, 1, reinterpret_cast<off_t>(mapped)));
      });
  for (std::string word; word != "D"; pause_for(0.1))
    std::ifstream(fmt::format("/proc/{}/stat", inspector)) >> word >> word >> word;
  for (;; pause_for(0.1)) map_anonymous(page_size());
}

}  // namespace

Workloads peer_hangs() {
  return {{"terminal", terminal},
          {"parent", parent},
          {"crash", crash},
          {"scanner", scanner},
          {"inspected", inspected}};
}

}  // namespace workload
