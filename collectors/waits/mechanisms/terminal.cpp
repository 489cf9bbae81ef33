// A write to a terminal that takes no more.
#include <sys/stat.h>

#include "collectors/waits/mechanism.hpp"

namespace kerntop {
namespace {

KernelObject terminal_of(const KernelObject& file, uint64_t task) {
  KernelMemory& memory = file.memory();
  const KernelObject data = file.follow("file.private_data");
  const bool is_terminal = S_ISCHR(file.follow("file.f_inode").number("inode.i_mode")) &&
                           memory.is_ordinary(data.address(), task) &&
                           data.follow("tty_file_private.file") == file;
  return is_terminal ? data.follow("tty_file_private.tty") : memory.at(0);
}

// Both ends of a pseudo-terminal go by the name that its users know.
std::string terminal_name(const KernelObject& terminal) {
  const std::string name = terminal.member("tty_struct.name").text();
  return name.starts_with("pts") || name.starts_with("ptm") ? "/dev/pts/" + name.substr(3) : "/dev/" + name;
}

// Until Linux 5.14 it was the first of some bit fields.
bool is_paused(const KernelObject& terminal) {
  return ((terminal.number("tty_struct.flow.stopped") | terminal.number("tty_struct.stopped")) & 1U) != 0;
}

Holding terminal_readers(const KernelObject& other_end, Lookups& lookups) {
  constexpr size_t kMostFiles = 16;
  std::vector<KernelObject> files =
      other_end.memory().list(other_end.member("tty_struct.tty_files"), "tty_file_private.list");
  std::vector<opener_record> openers;
  for (size_t index = 0; index < std::min(files.size(), kMostFiles); ++index) {
    const std::vector<opener_record> more =
        lookups.openers({files[index].number("tty_file_private.file"), other_end.address()});
    openers.insert(openers.end(), more.begin(), more.end());
  }
  Holding holding = held_by(openers);
  holding.progress = other_end.follow("tty_struct.disc_data").number("n_tty_data.read_tail");
  return holding;
}

}  // namespace

std::optional<Wait> terminal_wait(Sleeper& sleeper) {
  const Polled polled = polled_file(sleeper);
  // tcdrain() and tcsetattr() wait for the output to leave.
  const bool writes = sleeper.calls({CALL_write, CALL_writev, CALL_pwritev2, CALL_sendfile, CALL_ioctl});
  if (!polled.to_write && !writes) return std::nullopt;
  const KernelObject terminal =
      terminal_of(writes ? sleeper.file_argument(0) : polled.file, sleeper.record.task);
  if (!terminal || (writes && !sleeper.is_queued_on(terminal.member("tty_struct.write_wait"))))
    return std::nullopt;

  Wait wait = peer_wait(terminal, waits::tty, terminal_name(terminal));
  if (is_paused(terminal)) {
    wait.phrase = "on the terminal " + wait.name + ", whose output is paused (Ctrl-Q resumes it)";
    return wait;
  }
  wait.phrase = "on the full terminal " + wait.name;
  // At the other end of a serial line is no process.
  if (const KernelObject other_end = terminal.follow("tty_struct.link")) {
    wait.flow = Wait::Flow::awaits_room;
    wait.look = [other_end](Lookups& lookups) { return terminal_readers(other_end, lookups); };
  }
  return wait;
}

}  // namespace kerntop
