#include "tui/terminal.hpp"

#include <langinfo.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/failure.hpp"
#include "tui/escape_sequences.hpp"
#include "tui/xterm_description.hpp"

#define NCURSES_NOMACROS
#include <curses.h>

namespace kerntop {
namespace {

constexpr int kEscapeDelayMs = 25;
constexpr std::array kFatalSignals{SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,  SIGABRT, SIGQUIT,
                                   SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGSYS,  SIGTRAP};

// What a signal handler needs to give the terminal back without calling ncurses.
struct Rescue {
  std::array<char, 256> codes;
  termios settings;
  int fd;
} rescue;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

void on_fatal_signal(int number) {
  if (write(STDOUT_FILENO, rescue.codes.data(), strlen(rescue.codes.data())) >= 0)
    tcsetattr(rescue.fd, TCSANOW, &rescue.settings);
  signal(number, SIG_DFL);
  raise(number);
}

void prepare_rescue() {
  std::string codes = has_mouse() ? "\x1b[?1006;1000l" : "";
  for (const char* capability : {"sgr0", "cnorm", "rmkx", "rmcup"}) {
    if (const char* code = tigetstr(capability)) codes += code;
  }
  codes.copy(rescue.codes.data(), rescue.codes.size() - 1);
  for (const int number : kFatalSignals) signal(number, on_fatal_signal);
}

sigset_t terminal_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : {SIGWINCH, SIGTSTP, SIGCONT}) sigaddset(&set, number);
  return set;
}

struct Look {
  short foreground;
  short background;
  attr_t with_colour;
  attr_t without;
};

constexpr short kOrange = 209;
// Unlike yellow, it can be read on a light background too.
constexpr short kAmber = 172;

short nearest_colour(short colour) {
  if (colour < COLORS) return colour;
  return colour == kAmber ? COLOR_YELLOW : COLOR_RED;
}

// In the order of Style.
constexpr std::array<Look, static_cast<size_t>(Style::part) + kPartStyles> kLooks{{
    {-1, -1, A_NORMAL, A_NORMAL},
    {-1, -1, A_BOLD, A_BOLD},
    {-1, -1, A_DIM, A_DIM},
    {COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_BOLD | A_UNDERLINE},
    {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE},
    {COLOR_CYAN, -1, A_REVERSE, A_REVERSE},
    {COLOR_CYAN, -1, A_BOLD, A_BOLD},
    {COLOR_GREEN, -1, A_NORMAL, A_NORMAL},
    {kAmber, -1, A_NORMAL, A_BOLD},
    {COLOR_RED, -1, A_BOLD, A_BOLD},
    {COLOR_WHITE, COLOR_BLUE, A_BOLD, A_BOLD | A_UNDERLINE},
    {kAmber, -1, A_NORMAL, A_NORMAL},
    {COLOR_MAGENTA, -1, A_NORMAL, A_NORMAL},
    {COLOR_RED, -1, A_NORMAL, A_NORMAL},
    {COLOR_CYAN, -1, A_NORMAL, A_NORMAL},
    {COLOR_BLUE, -1, A_NORMAL, A_NORMAL},
    {-1, -1, A_NORMAL, A_NORMAL},
    {kOrange, -1, A_NORMAL, A_NORMAL},
    {COLOR_GREEN, -1, A_NORMAL, A_NORMAL},
    {-1, -1, A_DIM, A_DIM},
}};

// Events that arrive together, as a press and its release do over a slow link, come as one key, newest first.
std::optional<KeyPress> read_mouse() {
  for (MEVENT event{}; getmouse(&event) == OK;) {
    if ((event.bstate & BUTTON4_PRESSED) != 0) return KeyPress{key::kWheelUp};
    if ((event.bstate & BUTTON5_PRESSED) != 0) return KeyPress{key::kWheelDown};
    if ((event.bstate & (BUTTON1_PRESSED | BUTTON1_CLICKED)) != 0 && event.x >= 0 && event.y >= 0) {
      return KeyPress{key::kClick, static_cast<size_t>(event.x), static_cast<size_t>(event.y)};
    }
  }
  return std::nullopt;
}

std::optional<KeyPress> translate(wint_t code) {
  constexpr std::array<std::pair<wint_t, char32_t>, 13> kKeys{{{KEY_UP, key::kUp},
                                                               {KEY_DOWN, key::kDown},
                                                               {KEY_LEFT, key::kLeft},
                                                               {KEY_RIGHT, key::kRight},
                                                               {KEY_PPAGE, key::kPageUp},
                                                               {KEY_NPAGE, key::kPageDown},
                                                               {KEY_HOME, key::kHome},
                                                               {KEY_END, key::kEnd},
                                                               {KEY_FIND, key::kHome},
                                                               {KEY_SELECT, key::kEnd},
                                                               {KEY_BTAB, key::kBackTab},
                                                               {KEY_ENTER, key::kEnter},
                                                               {KEY_BACKSPACE, key::kBackspace}}};
  for (const auto& [theirs, ours] : kKeys) {
    if (code == theirs) return KeyPress{ours};
  }
  if (code > KEY_F0 && code <= KEY_F(12)) return KeyPress{key::kF0 + (code - KEY_F0)};
  return code == KEY_MOUSE ? read_mouse() : std::nullopt;
}

// The rest of an escape sequence may still be on its way.
std::optional<char32_t> next_character() {
  wtimeout(stdscr, kEscapeDelayMs);
  wint_t code = 0;
  const int kind = wget_wch(stdscr, &code);
  nodelay(stdscr, TRUE);
  return kind == OK ? std::optional<char32_t>(code) : std::nullopt;
}

// A host may have no description of the terminal, or none at all. Nearly every terminal understands xterm's.
SCREEN* open_screen(FILE* input) {
  SCREEN* screen = newterm(nullptr, stdout, input);
  const char* type = getenv("TERM");
  if (screen != nullptr || type == nullptr || *type == '\0' || std::string_view(type) == "dumb")
    return screen;
  setenv("TERMINFO", kXtermDescription, 1);
  return newterm("xterm-256color", stdout, input);
}

}  // namespace

void Terminal::reserve_signals() {
  const sigset_t set = terminal_signals();
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  setlocale(LC_CTYPE, "");
}

Terminal::Terminal(int stop_fd)
    : stop_fd_(stop_fd), input_(isatty(STDIN_FILENO) != 0 ? stdin : fopen("/dev/tty", "re")) {
  if (input_ == nullptr) fail("there is no terminal to read keys from; use --batch");
  rescue.fd = fileno(input_);
  tcgetattr(rescue.fd, &rescue.settings);
  screen_ = open_screen(input_);
  if (screen_ == nullptr || tigetstr("cup") == nullptr) {
    if (screen_ != nullptr) endwin();
    const char* type = getenv("TERM");
    fail("cannot draw on a terminal of type '{}'; set TERM, for instance to xterm, or use --batch",
         type != nullptr ? type : "");
  }
  if (std::string_view(nl_langinfo(CODESET)) == "UTF-8") abilities_.charset = Charset::utf8;
  cbreak();
  noecho();
  nonl();
  curs_set(0);
  keypad(stdscr, TRUE);
  nodelay(stdscr, TRUE);
  set_escdelay(kEscapeDelayMs);
  mouseinterval(0);
  mousemask(BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON1_CLICKED | BUTTON4_PRESSED | BUTTON5_PRESSED,
            nullptr);
  const char* no_colour = getenv("NO_COLOR");
  abilities_.colours = (no_colour == nullptr || *no_colour == '\0') && has_colors() && start_color() == OK &&
                       use_default_colors() == OK;
  for (size_t style = 1; abilities_.colours && style < kLooks.size(); ++style)
    init_pair(static_cast<short>(style), nearest_colour(kLooks.at(style).foreground),
              kLooks.at(style).background);
  const sigset_t set = terminal_signals();
  signals_ = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
  prepare_rescue();
}

Terminal::~Terminal() {
  endwin();
  for (const int number : kFatalSignals) signal(number, SIG_DFL);
  delscreen(screen_);
  close(signals_);
  if (input_ != stdin) fclose(input_);
}

Size Terminal::size() const {
  return {static_cast<size_t>(std::max(getmaxx(stdscr), 1)),
          static_cast<size_t>(std::max(getmaxy(stdscr), 1))};
}

void Terminal::draw(const Lines& lines, bool fully) {
  if (fully) clearok(curscr, TRUE);
  const Size room = size();
  werase(stdscr);
  for (size_t row = 0; row < std::min(lines.size(), room.height); ++row) {
    size_t column = 0;
    for (const Line::Span& span : lines[row].spans()) {
      if (column >= room.width) break;
      const Look& look = kLooks.at(static_cast<size_t>(span.style));
      wattr_set(stdscr, abilities_.colours ? look.with_colour : look.without,
                abilities_.colours ? static_cast<short>(span.style) : short{0}, nullptr);
      mvwaddstr(stdscr, static_cast<int>(row), static_cast<int>(column),
                clip(span.text, room.width - column).c_str());
      column += display_width(span.text);
    }
  }
  wrefresh(stdscr);
}

void Terminal::take_signal() {
  signalfd_siginfo info{};
  if (read(signals_, &info, sizeof info) != sizeof info) return;
  if (info.ssi_signo == SIGTSTP) {
    endwin();
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
    pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  } else if (info.ssi_signo == SIGCONT && !isendwin()) {
    // After SIGSTOP, the shell has had the terminal.
    endwin();
  }
  winsize window{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 0 && window.ws_col > 0)
    resize_term(window.ws_row, window.ws_col);
  clearok(curscr, TRUE);
  resized_ = true;
}

Terminal::Event Terminal::wait(int wake_fd) {
  std::array<pollfd, 4> polled{
      {{fileno(input_), POLLIN, 0}, {signals_, POLLIN, 0}, {wake_fd, POLLIN, 0}, {stop_fd_, POLLIN, 0}}};
  while (poll(polled.data(), polled.size(), -1) < 0 && errno == EINTR) {
  }
  if (polled[3].revents != 0 || (polled[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0) return Event::stop;
  if (polled[1].revents != 0) take_signal();
  return polled[2].revents != 0 ? Event::wake : Event::input;
}

std::optional<KeyPress> Terminal::read_key() {
  if (std::exchange(resized_, false)) return KeyPress{key::kResize};
  for (wint_t code = 0;;) {
    const int kind = wget_wch(stdscr, &code);
    if (kind == ERR) return std::nullopt;
    if (kind == OK && code == key::kEscape) {
      if (const auto meant = read_escape_sequence(next_character)) return KeyPress{*meant};
      continue;
    }
    if (kind == OK && code == '\r') return KeyPress{key::kEnter};
    if (kind == OK) return KeyPress{code == '\b' ? key::kBackspace : code};
    if (const auto press = translate(code)) return press;
  }
}

}  // namespace kerntop
