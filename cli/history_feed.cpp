#include "cli/history_feed.hpp"

#include "base/units.hpp"
#include "engine/engine.hpp"

namespace kerntop {

void HistoryFeed::Inlet::add(const FramePtr& frame) {
  totals_.add(*frame);
  News news;
  news.frame = frame;
  news.packed = packer_.pack(*frame);
  feed_.send(std::move(news));
  serve();
}

void HistoryFeed::Inlet::set_notice(std::string notice) {
  if (notice == notice_) return;
  News news;
  news.notice = notice_ = std::move(notice);
  feed_.send(std::move(news));
}

void HistoryFeed::Inlet::set_over() {
  News news;
  news.over = true;
  feed_.send(std::move(news));
}

void HistoryFeed::Inlet::serve() {
  feed_.requests_.clear();
  if (totals_.empty() || !feed_.wants_totals_.exchange(false)) return;
  News news;
  news.totals = totals_.frame();
  feed_.send(std::move(news));
}

HistoryFeed::HistoryFeed(std::vector<SpecPtr> specs, Engine* engine, std::function<void(Inlet&)> produce)
    : specs_(std::move(specs)),
      engine_(engine),
      history_(specs_),
      producer_([this, produce = std::move(produce)] {
        try {
          Inlet inlet(*this);
          produce(inlet);
          for (inlet.serve(); !closing_; inlet.serve()) wait_readable({requests_.fd()}, -1);
        } catch (const std::exception&) {
          News news;
          news.failure = std::current_exception();
          send(std::move(news));
        }
      }) {}

HistoryFeed::~HistoryFeed() {
  closing_ = true;
  requests_.signal();
  producer_.join();
}

void HistoryFeed::send(News news) {
  while (!closing_ && !news_.try_push(news)) wait_readable({}, kMillisecond);
  news_ready_.signal();
}

void HistoryFeed::update() {
  news_ready_.clear();
  // A bounded number, so that a fast file leaves time for keys.
  for (int taken = 0; taken < 64; ++taken) {
    std::optional<News> news = news_.pop();
    if (!news) return;
    if (news->failure) std::rethrow_exception(news->failure);
    if (news->frame) {
      latest_ = std::move(news->frame);
      history_.add(std::move(news->packed));
      // Totals that nobody has looked at for a whole frame would only take up memory.
      if (!std::exchange(totals_fresh_, false) && !wants_totals_ && live()) totals_ = nullptr;
    }
    if (news->totals) {
      totals_ = std::move(news->totals);
      totals_fresh_ = true;
    }
    if (news->notice) notice_ = std::move(*news->notice);
    over_ = over_ || news->over;
  }
  news_ready_.signal();
}

FramePtr HistoryFeed::frame(size_t index, const std::string& only_tab) {
  return index + 1 == end() ? latest_ : history_.unpack(index, only_tab);
}

FramePtr HistoryFeed::totals(const std::string& /*tab*/) {
  if (!totals_fresh_) {
    wants_totals_ = true;
    requests_.signal();
  }
  return totals_;
}

bool HistoryFeed::collecting(size_t tab) const { return engine_ == nullptr || engine_->collecting(tab); }

void HistoryFeed::set_collecting(size_t tab, bool on) {
  if (engine_ != nullptr) engine_->set_collecting(tab, on);
}

void HistoryFeed::set_interval(int64_t interval_ns) {
  if (engine_ != nullptr) engine_->set_interval(interval_ns);
}

}  // namespace kerntop
