// Chooses the columns that a table has room for.
#include "tui/row_text.hpp"
#include "tui/table.hpp"

namespace kerntop {
namespace {

constexpr size_t kValueWidth = 6;

size_t width_for(const std::string& title) { return std::max(display_width(title), kValueWidth) + 1; }

// Where pthread_mutex has no room, "mutex" says more than "pthre...".
std::string shortened_type(const std::string& type, size_t room) {
  constexpr size_t kShortestWord = 4;
  const std::string last_word = type.substr(type.rfind('_') + 1);
  return type.size() > room && last_word.size() >= kShortestWord ? last_word : type;
}

}  // namespace

bool Table::add(Column column) {
  if (column.width > spare_) return false;
  spare_ -= column.width;
  columns_.push_back(std::move(column));
  return true;
}

bool Table::add_measure(size_t measure) {
  return add({Place::measures, title_of(measure), width_for(title_of(measure)), measure});
}

bool Table::is_part(size_t measure) const {
  const std::vector<std::string>& parts = view_.spec().presentation.parts;
  return std::count(parts.begin(), parts.end(), view_.spec().measures[measure].id) != 0;
}

// Under a stacked bar, the sort column has the amount. A row that is still waiting says for what, and for how
// long.
void Table::add_largest_part() {
  const size_t width = std::clamp<size_t>(spare_, 9, stacked_ && options_.width >= 100 ? 21 : 15);
  add({Place::largest_part, "MOSTLY", width, {}, [this, width](View::Row row) {
         if (const std::optional<PresentWait> wait = present_wait(frame_, view_, row)) {
           const std::string age = " " + format_age(wait->age_ns);
           const size_t room = width - std::min(width, age.size() + 1);
           return ellipsize(printable(shortened_type(wait->kind, room), charset_), room, charset_) + age;
         }
         const auto part = largest_part(view_, row);
         if (!part) return std::string();
         const Measure& measure = view_.spec().measures[*part];
         return measure.title + (stacked_ ? "" : " " + format_value(measure.unit, view_.value(row, *part)));
       }});
}

void Table::add_measures() {
  const std::vector<Measure>& measures = view_.spec().measures;
  std::vector<size_t> by_rank = view_.spec().measures_for(view_.query().levels);
  std::erase(by_rank, bar_measure_);
  // A kind of stall that nobody has had would be a column of zeros.
  std::erase_if(by_rank,
                [&](size_t measure) { return stacked_ && is_part(measure) && !tree_.has_told(measure); });
  std::stable_sort(by_rank.begin(), by_rank.end(),
                   [&](size_t left, size_t right) { return measures[left].rank < measures[right].rank; });

  size_t needed = 0;
  bool parts_fit = true;
  for (const size_t measure : by_rank) {
    needed += width_for(title_of(measure));
    parts_fit = parts_fit && (needed <= spare_ || !is_part(measure));
  }
  if (!parts_fit && !stacked_) add_largest_part();
  // Some of a stacked bar's parts would be columns of zeros beside a total that they do not explain.
  if (!parts_fit && stacked_) return;
  for (const size_t measure : by_rank) {
    if (!add_measure(measure)) return;
  }
}

void Table::add_identity(std::string_view dimension, size_t width) {
  const auto index = view_.spec().dimension(dimension);
  const std::vector<size_t>& levels = view_.query().levels;
  if (!index || view_.snapshot().labels[*index].size() == 1 ||
      std::count(levels.begin(), levels.end(), *index) != 0)
    return;
  add({Place::identity, upper(std::string(dimension)), width, {}, [this, dimension](View::Row row) {
         return identity_of(view_, row, dimension);
       }});
}

void Table::add_lookup() {
  const auto& lookup = view_.spec().presentation.lookup;
  const SnapshotPtr source = lookup ? frame_.tab(lookup->tab) : nullptr;
  if (!source || !source->health.collected()) return;
  add({Place::lookup,
       lookup->title,
       options_.width >= 160 ? size_t{24} : size_t{17},
       {},
       [this](View::Row row) {
         const std::vector<Answer> answers = look_up(frame_, view_, row, 1);
         return answers.empty() ? "" : caption(*answers[0].label);
       }});
}

void Table::add_command() {
  constexpr size_t kLeastWidth = 16;
  if (!tree_.has_commands() || spare_ < kLeastWidth) return;
  add({Place::command,
       "COMMAND",
       std::max({spare_ * 3 / 4, std::min(spare_, options_.width / 4), kLeastWidth}),
       {},
       [this](View::Row row) { return command_of(view_, row); }});
}

void Table::lay_out() {
  const size_t width = options_.width;
  const bool narrow = width < 60;
  // A stacked tab's rows are processes, whose names are short, and its columns tell more.
  name_width_ = std::min(
      width, narrow ? 14 : (stacked_ ? std::max<size_t>(20, width / 7) : std::max<size_t>(26, width / 5)));
  bar_width_ = narrow ? 0 : (!stacked_ ? 10 : width >= 120 ? 20 : width >= 90 ? 10 : 6) + 1;
  share_width_ =
      width >= 72 && !stacked_ && view_.spec().measures[bar_measure_].across_rows == Rule::sum ? 5 : 0;
  spare_ = width - name_width_ - bar_width_ - share_width_;

  add_measure(bar_measure_);
  if (width >= 70) add_lookup();
  const size_t container_width = width >= 160 ? 26 : width >= 110 ? 21 : 15;
  const bool container_first = width >= (stacked_ ? 80 : 120);
  if (container_first) add_identity(kContainer, container_width);
  if (stacked_) add_largest_part();
  // On a wide screen, the command line is worth more than the last of the measures.
  const size_t for_command = tree_.has_commands() && width >= 160 ? std::min(spare_, width / 4) : 0;
  spare_ -= for_command;
  add_measures();
  spare_ += for_command;
  if (!container_first) add_identity(kContainer, container_width);
  add_identity(kUser, 10);
  add_command();
  std::stable_sort(columns_.begin(), columns_.end(), [](const Column& left, const Column& right) {
    return std::pair(left.place, left.measure.value_or(0)) <
           std::pair(right.place, right.measure.value_or(0));
  });
  const size_t for_bar = narrow ? 0 : std::min<size_t>(spare_ / 3, 30);
  bar_width_ += for_bar;
  name_width_ += spare_ - for_bar;
}

}  // namespace kerntop
