#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bytes.hpp"
#include "cli/control_socket.hpp"
#include "cli/modes.hpp"
#include "cli/printer.hpp"
#include "cli/process.hpp"
#include "cli/recorder_thread.hpp"
#include "collectors/tracefs/watchdog.hpp"
#include "recording/recording.hpp"

namespace kerntop {
namespace {

// Lets go of the caller's terminal, pipes and directory.
void detach() {
  // An initramfs may lack /dev/null. A directory refuses reads and writes just as harmlessly.
  Fd nothing(open("/dev/null", O_RDWR));
  if (!nothing) nothing = Fd(open("/", O_RDONLY));
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), standard);
  if (chdir("/") != 0) fail("cannot change to /: {}", error_text(errno));
}

class Daemon {
 public:
  Daemon(const Options& options, Engine& engine, RecorderThread& recorder, Printer* printer)
      : options_(options), engine_(engine), recorder_(recorder), printer_(printer) {}

  // Returns the client that asked for the end, if one did.
  Fd run(const ControlSocket& control, int stop_fd) {
    Fd last_client;
    while (!engine_.finished()) {
      if (const FramePtr frame = engine_.next(stop_fd, control.fd())) {
        take(frame);
        if (++frames_ == options_.iterations) break;
      } else if (wait_readable({stop_fd}, 0)) {
        catch_up(true);
      } else if (auto client = control.accept()) {
        catch_up(client->second == ControlSocket::kQuit);
        if (client->second == ControlSocket::kTotals) answer(client->first);
        if (client->second == ControlSocket::kQuit) last_client = std::move(client->first);
      }
    }
    if (printer_ != nullptr) printer_->finish();
    return last_client;
  }

 private:
  void take(const FramePtr& frame) {
    totals_.add(*frame);
    recorder_.add(frame);
    // A full disk may have room again at the next frame.
    try {
      if (printer_ != nullptr) printer_->add(*frame);
    } catch (const std::exception& error) {
      trouble_ = error.what();
    }
  }

  void catch_up(bool last) {
    for (const uint64_t cut = engine_.cut(last); !engine_.has_emitted(cut);) take(engine_.next());
  }

  // A warning, which may be empty, then a recording of one frame.
  void answer(const Fd& client) {
    std::string bytes;
    ByteWriter(bytes).text(recorder_.failure().empty() ? trouble_
                                                       : "recording has stopped: " + recorder_.failure());
    bytes += file_header() + encode_record(FramePacker().pack(*totals_.frame()));
    for (std::string_view rest = bytes; !rest.empty();) {
      const ssize_t sent = send(client.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent <= 0) return;
      rest.remove_prefix(static_cast<size_t>(sent));
    }
  }

  const Options& options_;
  Engine& engine_;
  RecorderThread& recorder_;
  Printer* printer_;
  Totals totals_;
  std::string trouble_;
  int64_t frames_ = 0;
};

int run_daemon(const Options& options, const std::vector<Engine::Tab>& tabs, Fd ready, Fd& last_client) {
  setsid();
  const ControlSocket control;
  RecorderThread recorder(options);
  std::optional<Printer> printer;
  if (!options.output.empty()) printer.emplace(options, options.preferences);
  const Watchdog watchdog;
  const int stop_fd = watch_stop_signals();
  Capture capture = options.capture;
  capture.watchdog_pid = watchdog.pid();
  Engine engine(capture, tabs, options.interval_ns);
  const FramePtr first = engine.start(options.duration_ns, stop_fd);
  if (!first) return 1;
  require_a_working_tab(*first);
  for (const SnapshotPtr& tab : first->tabs) {
    if (!tab->health.reason.empty())
      complain(fmt::format("{} is {}: {}", tab->spec->id, state_name(tab->health.state), tab->health.reason));
  }
  detach();
  write_all(std::exchange(ready, Fd()).get(), "!");
  last_client = Daemon(options, engine, recorder, printer ? &*printer : nullptr).run(control, stop_fd);
  recorder.drain();
  limit_exit_time(0);
  return 0;
}

}  // namespace

int start_background(const Options& options) {
  const std::vector<Engine::Tab> tabs = plan_live(options);
  auto [reading, writing] = make_pipe();
  const pid_t child = fork();
  if (child < 0) fail("cannot start the background process: {}", error_text(errno));
  if (child == 0) {
    // The client that asked for the end sees its socket close only when all is cleaned up.
    Fd last_client;
    return run_daemon(options, tabs, std::move(writing), last_client);
  }
  writing = Fd();
  char byte = 0;
  if (read(reading.get(), &byte, 1) == 1) return 0;
  int status = 0;
  if (waitpid(child, &status, 0) == child && WIFSIGNALED(status))
    fail("the background process was killed by signal {}", WTERMSIG(status));
  return 1;
}

int ask_background(const Options& options) {
  Options totals = options;
  totals.cumulative = true;
  Printer printer(totals, options.filtering());
  const std::string answer = ControlSocket::ask(ControlSocket::kTotals);
  if (answer.empty()) fail("the background kerntop ended without answering");
  ByteReader in(answer);
  if (const std::string_view warning = in.text(); !warning.empty()) complain(std::string(warning));
  Fd copy(memfd_create("totals", MFD_CLOEXEC));
  if (const int error = copy ? write_all(copy.get(), in.take(in.left())) : errno)
    fail("cannot hold the totals: {}", error_text(error));
  Recording recording(std::move(copy), known_specs());
  const FramePtr frame = recording.size() == 1 ? recording.frame(0) : nullptr;
  if (!frame) fail("the background kerntop's answer is damaged");
  (void)options.choose(frame->specs());

  // It is ended only once its totals are safely out.
  try {
    printer.add(*frame);
    printer.finish();
  } catch (const OutputClosed&) {
    // As with `kerntop --stop | head`, the reader has all that it wants.
  }
  if (options.mode == Mode::stop) ControlSocket::ask(ControlSocket::kQuit);
  return 0;
}

}  // namespace kerntop
