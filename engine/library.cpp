#include "engine/library.hpp"

#include "base/text.hpp"

namespace kerntop {

Library::Library(std::vector<SpecPtr> specs, bool live) : live_(live) {
  // Live, the totals are kept whether or not anyone will look, so they must stay small.
  auto history =
      std::make_unique<HistoryStore>(std::move(specs), live ? Totals::Size::small : Totals::Size::full);
  history_ = history.get();
  store_ = std::move(history);
}

Library::Library(std::unique_ptr<FrameStore> store) : store_(std::move(store)) { post(); }

void Library::post() {
  std::vector<std::string> notices{status_.progress, status_.trouble, store_->damage()};
  std::erase(notices, "");
  const std::string notice = join(notices, "; ");
  if (told_end_ == store_->end() && told_notice_ == notice) return;
  News news{store_->begin(), store_->end(), {}, untold_latest_, notice};
  for (size_t index = std::max(told_end_, news.begin); index < news.end; ++index)
    news.summaries.push_back(store_->summary(index));
  if (!news_.try_push(news)) return;
  told_end_ = store_->end();
  told_notice_ = notice;
  untold_latest_ = nullptr;
  news_ready_.signal();
}

void Library::add(const FramePtr& frame) {
  history_->set_budget(history_budget_, long_history_budget_);
  history_->add(frame);
  untold_latest_ = frame;
  post();
}

void Library::show(const RunStatus& status) {
  status_ = status;
  post();
}

// Jobs take turns, so that a long one does not hold up a brief one.
void Library::serve() {
  constexpr int64_t kTurnNs = 30 * kMillisecond;
  requests_.clear();
  while (auto job = sent_.pop()) jobs_.push_back(std::move(*job));
  for (size_t turns = jobs_.size(); turns > 0; --turns) {
    const std::shared_ptr<StoreJob> job = jobs_.front().lock();
    jobs_.pop_front();
    if (!job) continue;
    const int64_t turn_ends_ns = monotonic_ns() + kTurnNs;
    while (!job->step(*store_) && monotonic_ns() < turn_ends_ns) {
    }
    if (!job->done()) jobs_.push_back(job);
    news_ready_.signal();
  }
  post();
  if (!jobs_.empty()) requests_.signal();
}

void Library::finish() {
  for (serve(); !live_ && !closed_; serve()) wait_readable({requests_.fd()}, -1);
}

void Library::close() {
  closed_ = true;
  requests_.signal();
}

std::vector<Library::News> Library::take_news() {
  news_ready_.clear();
  std::vector<News> all;
  while (auto news = news_.pop()) all.push_back(std::move(*news));
  // There is room again for what did not fit.
  if (!all.empty()) requests_.signal();
  return all;
}

bool Library::try_send(std::weak_ptr<StoreJob>& job) {
  const bool sent = sent_.try_push(job);
  requests_.signal();
  return sent;
}

void LibraryFeed::update() {
  for (Library::News& news : library_->take_news()) {
    if (news.end != end_) latest_ = std::move(news.latest);
    std::move(news.summaries.begin(), news.summaries.end(), std::back_inserter(summaries_));
    end_ = news.end;
    while (summaries_.size() > news.end - news.begin) summaries_.pop_front();
    notice_ = std::move(news.notice);
  }
  send_waiting();
}

void LibraryFeed::send(std::shared_ptr<StoreJob> job) {
  unsent_.emplace_back(job);
  send_waiting();
}

void LibraryFeed::send_waiting() {
  while (!unsent_.empty() && (unsent_.front().expired() || library_->try_send(unsent_.front())))
    unsent_.pop_front();
}

void LibraryFeed::set_over() {
  over_ = true;
  library_->wake_reader();
}

}  // namespace kerntop
