#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bytes.hpp"
#include "base/thread.hpp"
#include "cli/control_socket.hpp"
#include "cli/live_run.hpp"
#include "cli/modes.hpp"
#include "cli/output.hpp"
#include "cli/printer.hpp"
#include "cli/process.hpp"
#include "collectors/registry.hpp"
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

// The sink that keeps the totals, and answers --print and --stop.
class Receptionist : public Sink {
 public:
  Receptionist(const ControlSocket& control, LiveRun& run) : control_(control), run_(run) {}

  void add(const FramePtr& frame) override {
    totals_.add(*frame);
    std::erase_if(askers_, [&](const Asker& asker) {
      if (asker.tick <= frame->tick) answer(asker.client);
      return asker.tick <= frame->tick;
    });
  }

  void show(const RunStatus& status) override { trouble_ = status.trouble; }
  // Clients wait until collection is running.
  [[nodiscard]] int wake_fd() const override { return open_ ? control_.fd() : opened_.fd(); }

  void serve() override {
    if (!std::exchange(open_, true)) return;
    auto client = control_.accept();
    if (client && client->second == ControlSocket::kTotals)
      askers_.push_back({std::move(client->first), run_.sampler().cut()});
    if (!client || client->second != ControlSocket::kQuit) return;
    last_client_ = std::move(client->first);
    run_.sampler().end();
  }

  void finish() override {
    for (const Asker& asker : askers_) answer(asker.client);
  }

  // Safe from any thread.
  void open() const { opened_.signal(); }
  // The client that asked for the end, if one did. Call once the engine has run.
  Fd take_last_client() { return std::move(last_client_); }

 private:
  struct Asker {
    Fd client;
    uint64_t tick;  // that its totals must reach
  };

  // A warning, which may be empty, then a recording of one frame.
  void answer(const Fd& client) {
    std::string bytes;
    ByteWriter(bytes).text(trouble_);
    ControlSocket::reply(client, bytes + file_header() + encode_record(FramePacker().pack(totals_.peek())));
  }

  const ControlSocket& control_;
  LiveRun& run_;
  Wakeup opened_;
  bool open_ = false;
  Totals totals_;
  std::string trouble_;
  std::vector<Asker> askers_;
  Fd last_client_;
};

void report_gaps(const Frame& first) {
  for (const SnapshotPtr& tab : first.tabs) {
    if (!tab->health.reason.empty())
      complain(fmt::format("{} is {}: {}", tab->spec->id, state_name(tab->health.state), tab->health.reason));
  }
}

int run_daemon(const Options& options, const std::vector<PlannedTab>& tabs, Fd ready, Fd& last_client) {
  setsid();
  const ControlSocket control;
  auto output = options.output.empty()
                    ? nullptr
                    : open_live_output(options.output, options.output_way(), is_stream(options.output));
  LiveRun run(options);
  const auto receptionist = std::make_shared<Receptionist>(control, run);
  run.engine().add_sink(receptionist, {"the totals"});
  // A full disk may have room again at the next frame.
  if (output) {
    run.engine().add_sink(std::make_shared<Printer>(options, options.preferences, std::move(output)),
                          {"the output in " + options.output, Engine::OnFailure::try_again});
  }
  run.attach(tabs, options.capture);
  std::string failure;
  try {
    run.run([&](const Frame& first) {
      report_gaps(first);
      detach();
      receptionist->open();
      write_all(std::exchange(ready, Fd()).get(), "!");
    });
  } catch (const Failure& error) {
    if (ready) throw;
    failure = error.what();
  }
  last_client = receptionist->take_last_client();
  ControlSocket::reply(last_client, failure);
  const int status = ready || !failure.empty() ? 1 : 0;
  StopSignals::watch().limit_exit_time(status);
  return status;
}

}  // namespace

int start_background(const Options& options) {
  const std::vector<PlannedTab> tabs = plan_tabs(options);
  auto [reading, writing] = make_pipe();
  const pid_t child = fork();
  if (child < 0) fail("cannot start the background process: {}", task_error_text(errno));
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
  totals.preferences.cumulative = true;
  Printer printer(totals, totals.filtering(), std::make_unique<Output>(options.output, options.output_way()));
  const std::string answer = ControlSocket::ask(ControlSocket::kTotals);
  if (answer.empty()) fail("the background kerntop ended without answering");
  ByteReader in(answer);
  const std::string warning(in.text());
  if (!warning.empty() && options.mode == Mode::print) complain(warning);
  Fd copy(memfd_create("totals", MFD_CLOEXEC));
  if (const int error = copy ? write_all(copy.get(), in.take(in.left())) : errno)
    fail("cannot hold the totals: {}", error_text(error));
  Recording recording(std::move(copy), known_specs());
  const FramePtr frame = recording.size() == 1 ? recording.frame(0) : nullptr;
  if (!frame) fail("the background kerntop's answer is damaged");
  (void)options.choose(frame->specs());

  // It is ended only once its totals are safely out.
  try {
    printer.add(frame);
    printer.finish();
  } catch (const OutputClosed&) {
    // As with `kerntop --stop | head`, the reader has all that it wants.
  }
  if (options.mode == Mode::print) return 0;
  // Its last word is what it could not write.
  if (const std::string failure = ControlSocket::ask(ControlSocket::kQuit); !failure.empty())
    throw Failure(failure);
  return 0;
}

}  // namespace kerntop
