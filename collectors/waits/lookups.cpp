#include "collectors/waits/lookups.hpp"

#include <ctime>

#include "base/thread.hpp"
#include "collectors/waits/sleeper.hpp"

namespace kerntop {
namespace {

// A search walks over every descriptor on the machine. Beyond a first allowance, searches get 1% of a CPU,
// and those on spec a quarter of that.
constexpr int64_t kAllowanceNs = kSecond;
constexpr int64_t kEarningDivisor = 100;
constexpr int64_t kOnSpecPrice = 4;
// An answer is checked at each use, but only a new search finds those who have opened the file since.
constexpr int64_t kFreshNs = 10 * kSecond;
constexpr int64_t kKeptNs = 60 * kSecond;

}  // namespace

std::vector<opener_record> Lookups::openers(const FileQuestion& question) {
  Search& search = searches_[mix(question.wanted, question.instance)];
  const bool checked = std::exchange(search.checked_ns, now_ns_) == now_ns_;
  const size_t closed = checked ? 0 : std::erase_if(search.found, [&](const opener_record& opener) {
    const KernelObject file = open_file(memory_.at(opener.task), opener.descriptor);
    return file.address() != opener.file || file.number("file.f_inode") != opener.inode;
  });
  if (search.made_ns != now_ns_ && (closed != 0 || question.afresh)) search.made_ns = 0;
  if (search.made_ns == 0 || now_ns_ - search.made_ns > (question.on_spec ? kKeptNs : kFreshNs)) {
    asked_files_.push_back(question);
    ++unanswered_;
  }
  return search.found;
}

template <typename Answer>
Answer Lookups::ask(Places<Answer>& places, const UserSpace::Place& place) {
  const auto known = places.answers.find({place.thread->pid, place.address});
  if (known != places.answers.end()) return known->second;
  places.asked.push_back(place);
  ++unanswered_;
  return {};
}

template <typename Answer, typename Read>
bool Lookups::answer(Places<Answer>& places, Read read) {
  const std::vector<UserSpace::Place> asked = std::exchange(places.asked, {});
  if (asked.empty()) return false;
  std::vector<Answer> answers = read(asked);
  for (size_t index = 0; index < asked.size(); ++index)
    places.answers[{asked[index].thread->pid, asked[index].address}] = std::move(answers[index]);
  return true;
}

std::optional<UserSpace::Words> Lookups::words(const UserSpace::Place& place) { return ask(words_, place); }

std::string Lookups::variable(const UserSpace::Place& place) { return ask(variables_, place); }

bool Lookups::search_files() {
  std::vector<FileQuestion> asked = std::exchange(asked_files_, {});
  if (asked.empty()) return false;
  const bool on_spec = std::stable_partition(asked.begin(), asked.end(), [](const FileQuestion& each) {
                         return !each.on_spec;
                       }) == asked.begin();
  if (spent_ns_ > (on_spec ? kAllowanceNs / 2 : kAllowanceNs)) {
    behind_ = behind_ || !on_spec;
    return false;
  }
  FlatMap<std::vector<opener_record>> found;
  std::vector<uint64_t> wanted;
  for (const FileQuestion& question : asked) {
    if (wanted.size() < MOST_WANTED_FILES && found.insert(question.wanted).second)
      wanted.push_back(question.wanted);
  }
  const int64_t began = thread_cpu_ns();
  for (const opener_record& record : memory_.source().openers(wanted)) found[record.wanted].push_back(record);
  spent_ns_ += (thread_cpu_ns() - began) * (on_spec ? kOnSpecPrice : 1);
  // Those that found no room are asked again.
  for (const FileQuestion& question : asked) {
    if (const auto* records = found.find(question.wanted))
      searches_[mix(question.wanted, question.instance)] = {*records, now_ns_, now_ns_};
  }
  return true;
}

bool Lookups::fetch() {
  const bool files = search_files();
  if (files) shared_.clear();
  const bool words = answer(words_, [&](const auto& places) { return memory_.source().words(places); });
  return answer(variables_, [&](const auto& places) { return memory_.source().variables(places); }) ||
         files || words;
}

void Lookups::begin_tick(int64_t now_ns) {
  spent_ns_ = std::max<int64_t>(spent_ns_ - (now_ns - now_ns_) / kEarningDivisor, 0);
  now_ns_ = now_ns;
  behind_ = false;
  asked_files_.clear();
  shared_.clear();
  words_ = {};
  variables_ = {};
  searches_.erase_if([&](const Search& search) { return now_ns - search.checked_ns > kKeptNs; });
}

}  // namespace kerntop
