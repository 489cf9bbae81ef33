#include <climits>

#include "base/failure.hpp"
#include "base/units.hpp"
#include "findings/explanation.hpp"
#include "tui/app.hpp"
#include "tui/row_text.hpp"

namespace kerntop {

using namespace key;  // NOLINT(google-build-using-namespace)

// clang-format off
const std::vector<App::Binding>& App::bindings() {
  static const std::vector<Binding> all{
    {{'1', '2', '3', '4', '5', '6', '7', '8', '9', 'n'}, "1-9 n", "open that tab",
     [](App& app, char32_t key) { app.open_tab(key); }, "1-9 n\topen a tab"},
    {{'\t', kBackTab}, "Tab Shift-Tab", "next or previous tab",
     [](App& app, char32_t key) {
       const size_t tabs = app.browser_.tabs().size();
       app.browser_.open_tab((app.browser_.tab_index() + (key == '\t' ? 1 : tabs - 1)) % tabs);
     }},
    {{kUp, kDown, 'k', 'j', kWheelUp, kWheelDown}, "Up Down k j", "move the selection; above the first row are the findings",
     [](App& app, char32_t key) { app.move_selection(key); }},
    {{kPageUp, kPageDown, kHome, kEnd}, "PgUp PgDn Home End", "move it by a page, or to either end",
     [](App& app, char32_t key) { app.move_selection(key); }},
    {{kRight, '+'}, "Right +", "unfold the row", [](App& app, char32_t) { app.browser_.tree().set_open(true); }, "+ -\tunfold, fold"},
    {{kLeft, '-'}, "Left -", "fold the row, or go to its parent",
     [](App& app, char32_t) { app.browser_.tree().fold_or_ascend(); }},
    {{'*', 't', 'V', kF0 + 5}, "* t V F5", "unfold or fold all rows",
     [](App& app, char32_t) { app.browser_.tree().toggle_all(); }, "*\tunfold all"},
    {{kEnter}, "Enter", "show a finding's evidence; go to a row's culprits and on to the evidence, or else show its details",
     [](App& app, char32_t) { app.enter(); }, "Enter\tculprit, evidence"},
    {{kEscape, kBackspace}, "Esc Backspace", "close the details, go back, or clear the filters",
     [](App& app, char32_t) { app.escape(); }, "Esc\tgo back"},
    {{'f'}, "f", "list all findings, and what could not be seen",
     [](App& app, char32_t) { app.overlay_ = make_findings_menu(app.browser_); }, "f\tall findings"},
    {{'e'}, "e", "explain the row's process, on one page", [](App& app, char32_t) { app.explain_process(); }, "e\texplain a process"},
    {{'i'}, "i", "show or hide the details", [](App& app, char32_t) { app.toggle_details(); }, "i\tdetails"},
    {{'J', 'K'}, "J K", "scroll the details down or up", [](App& app, char32_t key) { app.scroll_details(key); }},
    {{'<', '>', ',', '.', kF0 + 6}, "< > , . F6", "sort by the previous or next column",
     [](App& app, char32_t key) { app.browser_.step_sort(key == '<' || key == ',' ? -1 : 1); }, "< >\tsort"},
    {{'R', 'I'}, "R I", "reverse the order", [](App& app, char32_t) { app.browser_.sort_by(app.browser_.tab().sort); }, "R\treverse"},
    {{'P', 'T', 'M', 'N'}, "P T M N", "sort by CPU, total CPU time, memory or pid",
     [](App& app, char32_t key) { app.sort_like_top(key); }, "P M\tby CPU, by memory"},
    {{'g'}, "g", "choose what to group by, from a menu",
     [](App& app, char32_t) { app.overlay_ = make_grouping_menu(app.browser_); }, "g\tgroup by"},
    {{'G'}, "G", "type the levels to group by", [](App& app, char32_t) { app.ask_levels(); }},
    {{'H'}, "H", "list threads, or go back to the usual levels", [](App& app, char32_t) { app.toggle_threads(); }, "H\tthreads"},
    {{'/', '\\', 'L', kF0 + 3, kF0 + 4}, "/ \\ L F3 F4", "search for a name, container, user or command line, in all tabs",
     [](App& app, char32_t) { app.ask_search(); }, "/\tsearch"},
    {{'p'}, "p", "show only these pids, in all tabs", [](App& app, char32_t) { app.ask_pids(); }, "p\tonly these pids"},
    {{'u'}, "u", "show only this user's processes, in all tabs", [](App& app, char32_t) { app.ask_user(); }, "u\tonly this user"},
    {{'='}, "=", "clear the search and the filters", [](App& app, char32_t) { app.browser_.set_typed_filter({}); }, "=\tclear filters"},
    {{'c', 'S'}, "c S", "totals since the start, or one interval",
     [](App& app, char32_t) {
       app.browser_.tab().cumulative = !app.browser_.tab().cumulative;
       app.browser_.invalidate();
     }, "c\tcumulative"},
    {{' ', 'Z'}, "Space Z", "pause or resume the display; collection goes on",
     [](App& app, char32_t) { app.browser_.toggle_hold(); }, "Space\tpause"},
    {{'[', ']'}, "[ ]", "one frame back or forward",
     [](App& app, char32_t key) { app.browser_.step(key == '[' ? -1 : 1); }, "[ ]\tback, forward"},
    {{'{', '}'}, "{ }", "30 frames back or forward", [](App& app, char32_t key) { app.browser_.step(key == '{' ? -30 : 30); }},
    {{'m'}, "m", "go to the sparkline's maximum",
     [](App& app, char32_t) { app.browser_.seek_peak(app.browser_.feed().begin(), app.browser_.feed().end()); }, "m\tgo to the peak"},
    {{'!'}, "!", "list the incidents, and go to one",
     [](App& app, char32_t) { app.overlay_ = make_incident_menu(app.browser_); }, "!\tincidents"},
    {{'@'}, "@", "go to a typed time", [](App& app, char32_t) { app.ask_time(); }, "@\tgo to a time"},
    {{'0'}, "0", "go to the oldest frame", [](App& app, char32_t) { app.browser_.seek(0); }},
    {{'l', '$'}, "l $", "return to live, or go to the last frame", [](App& app, char32_t) { app.browser_.follow_latest(); }, "l\tback to live"},
    {{'d', 's'}, "d s", "change the interval", [](App& app, char32_t) { app.ask_interval(); }, "d\tinterval"},
    {{'x'}, "x", "stop or start collecting a tab that streams events",
     [](App& app, char32_t) { app.toggle_collecting(); }, "x\tstop a costly tab"},
    {{'b'}, "b", "hide or show the machine's figures",
     [](App& app, char32_t) { app.settings_.hides_machine = !app.settings_.hides_machine; }, "b\tmachine's figures"},
    {{'W'}, "W", "save the present settings as the defaults", [](App& app, char32_t) { app.save_settings(); }, "W\tsave settings"},
    {{control('L')}, "Ctrl-L", "redraw the screen", [](App& app, char32_t) { app.redraw_ = true; }},
    {{'?', 'h', kF0 + 1}, "? h F1", "this help", [](App& app, char32_t) { app.overlay_ = make_help_page(app.browser_); }},
    {{'q', kF0 + 10}, "q F10", "quit", [](App& app, char32_t) { app.done_ = true; }, "q\tquit"},
  };
  return all;
}
// clang-format on

void App::handle(const KeyPress& press) {
  if (press.key == kResize) return;
  message_.clear();
  if (prompt_) return edit_prompt(press.key);
  if (overlay_) {
    if (!overlay_->handle(press.key)) overlay_ = overlay_->take_successor();
    return;
  }
  if (press.key == kClick) return click(press.column, press.row);
  for (const Binding& binding : bindings()) {
    if (std::count(binding.keys.begin(), binding.keys.end(), press.key) != 0)
      return binding.act(*this, press.key);
  }
  const bool plain = press.key > ' ' && press.key <= '~';
  message_ =
      (plain ? std::string(1, static_cast<char>(press.key)) : "that key") + " does nothing; ? lists the keys";
}

void App::open_tab(char32_t key) {
  for (size_t index = 0; index < browser_.tabs().size(); ++index) {
    // A recording may have few enough tabs to give a digit to one that has a letter when live.
    const char letter = browser_.tabs()[index].spec->id[0];
    if (static_cast<char32_t>(browser_.key_of(index)) == key || static_cast<char32_t>(letter) == key)
      return browser_.open_tab(index);
  }
  message_ = std::string("there is no tab ") + static_cast<char>(key);
}

const Finding* App::selected_finding() {
  return layout_.findings_rows > 0 ? pane_.selected(browser_.report()) : nullptr;
}

void App::click(size_t column, size_t row) {
  const Timeline& timeline = layout_.timeline;
  if (row == layout_.tab_row) {
    browser_.open_tab(
        static_cast<size_t>(std::upper_bound(layout_.tab_ends.begin(), layout_.tab_ends.end(), column) -
                            layout_.tab_ends.begin()));
  } else if (row == layout_.tab_row + 1 && column - timeline.first_column < timeline.columns) {
    const size_t begin = std::max(timeline.frame_at(column - timeline.first_column), browser_.feed().begin());
    browser_.seek_peak(begin, timeline.frame_at(column - timeline.first_column + 1));
  } else if (row - layout_.findings_row < layout_.findings_rows) {
    pane_.select_line(row - layout_.findings_row);
  } else if (row == layout_.heading_row) {
    if (column < layout_.sort_columns.size() && layout_.sort_columns[column])
      browser_.sort_by(*layout_.sort_columns[column]);
  } else if (layout_.heading_row && row - *layout_.heading_row - 1 < layout_.table_rows) {
    Tree& tree = browser_.tree();
    const size_t entry = layout_.first_entry + row - *layout_.heading_row - 1;
    if (entry < tree.entries().size() && entry == tree.selected()) tree.set_open(!tree.entries()[entry].open);
    tree.select(entry);
    pane_.leave();
  }
}

void App::move_selection(char32_t key) {
  const bool one_up = key == kUp || key == 'k';
  const bool one_down = key == kDown || key == 'j';
  if (selected_finding() != nullptr ? one_up || one_down
                                    : one_up && browser_.tree().selected() == 0 && layout_.findings_rows > 0)
    return pane_.move(browser_.report(), one_up);
  pane_.leave();
  ptrdiff_t lines = 1;
  if (key == kWheelUp || key == kWheelDown) lines = 3;
  if (key == kPageUp || key == kPageDown) lines = static_cast<ptrdiff_t>(layout_.table_rows);
  if (key == kHome || key == kEnd) lines = INT_MAX;
  browser_.tree().move(one_up || key == kWheelUp || key == kPageUp || key == kHome ? -lines : lines);
  details_scroll_ = 0;
}

void App::enter() {
  if (const Finding* finding = selected_finding()) {
    overlay_ = make_finding_page(browser_, *finding);
    return pane_.leave();
  }
  if (browser_.explain_selection()) {
    message_ = "Esc goes back";
    return;
  }
  Tree& tree = browser_.tree();
  if (!tree.selected_row() && !tree.entries().empty())
    return tree.set_open(!tree.entries()[tree.selected()].open);
  tree.pin();
  toggle_details();
}

void App::toggle_details() {
  wants_details_ = shows_details_ = !shows_details_;
  details_scroll_ = 0;
}

void App::scroll_details(char32_t key) {
  if (!shows_details_) message_ = "there are no details to scroll; i shows them";
  details_scroll_ = key == 'J' ? details_scroll_ + 2 : details_scroll_ - std::min<size_t>(details_scroll_, 2);
}

void App::explain_process() {
  Tree& tree = browser_.tree();
  LabelPtr process;
  if (const Finding* finding = selected_finding()) {
    const int32_t pid = finding->culprit.pid != 0 || finding->victims.empty() ? finding->culprit.pid
                                                                              : finding->victims[0].pid;
    process = find_process(*browser_.frame(), pid);
  } else if (const auto row = tree.selected_row()) {
    // A row that is a task stands for its process, even where its facts are those of its victims.
    const int32_t pid = tree.view()->label(*row).pid;
    process = pid != 0 ? find_process(*browser_.frame(), pid) : shared_by_all(*tree.view(), *row, kProcess);
  }
  if (!process || process->pid == 0) {
    message_ = "select a row that is one watched process";
    return;
  }
  overlay_ = make_explanation_page(browser_, std::move(process));
}

void App::save_settings() {
  const Browser::Tab& tab = browser_.tab();
  const TabSpec& spec = *tab.spec;
  TuiSettings now = settings_;
  now.first_tab = spec.id;
  now.preferences.cumulative = tab.cumulative && !spec.opens_cumulative;
  now.preferences.sort =
      tab.sort < Query::kByPid && tab.sort != spec.main_measure() ? spec.measures[tab.sort].id : "";
  now.preferences.group_by = spec.level_ids(tab.levels);
  if (now.preferences.group_by == spec.levels) now.preferences.group_by.clear();
  saving_ = {browser_.feed(), [now](FrameStore& /*store*/, std::string& outcome) {
               try {
                 outcome = now.save(now);
               } catch (const Failure& failure) {
                 outcome = failure.what();
               }
               return 1.0;
             }};
}

void App::escape() {
  if (wants_details_ == true) {
    wants_details_.reset();
    shows_details_ = false;
  } else if (!browser_.go_back()) {
    browser_.set_typed_filter({});
  }
}

void App::sort_like_top(char32_t key) {
  if (key == 'N') return browser_.sort_by(Query::kByPid);
  if (!browser_.sort_by_key(static_cast<char>(key))) message_ = "no tab here has that column";
}

void App::toggle_threads() {
  const TabSpec& spec = *browser_.tab().spec;
  const auto threads = spec.resolve({std::string(kThread)});
  if (!threads) message_ = "this tab does not tell threads apart";
  if (threads)
    browser_.group_by(browser_.tab().levels == threads ? spec.resolve(spec.levels).value() : *threads);
}

void App::toggle_collecting() {
  if (browser_.feed().live() && browser_.tab().spec->streams) return browser_.toggle_collecting();
  message_ = "only a live tab that streams events can be stopped";
}

}  // namespace kerntop
