#pragma once

#include <deque>

#include "base/queue.hpp"
#include "engine/sink.hpp"
#include "engine/stores.hpp"
#include "model/feed.hpp"

namespace kerntop {

// The sink behind the TUI. It keeps the frames, and runs the jobs that the TUI sends, so that the TUI's
// thread only takes finished work from a queue.
class Library : public Sink {
 public:
  // What has changed since the TUI last heard. While it does not listen, nothing piles up.
  struct News {
    size_t begin = 0;
    size_t end = 0;
    std::deque<FrameSummary> summaries;  // of the frames before `end`
    FramePtr latest;
    std::string notice;
  };

  // Keeps the frames that it is given.
  Library(std::vector<SpecPtr> specs, bool live);
  // Has all its frames already.
  explicit Library(std::unique_ptr<FrameStore> store);

  void add(const FramePtr& frame) override;
  void show(const RunStatus& status) override;
  [[nodiscard]] int wake_fd() const override { return requests_.fd(); }
  void serve() override;
  // A file stays on the screen after its last frame, so this goes on serving until close().
  void finish() override;

  // These are for the TUI's thread, and take no lock.
  [[nodiscard]] int news_fd() const { return news_ready_.fd(); }
  std::vector<News> take_news();
  // Leaves the job as it was if there is no room for it.
  bool try_send(std::weak_ptr<StoreJob>& job);

  // These are safe from any thread.
  void close();
  void wake_reader() const { news_ready_.signal(); }
  void set_history_budget(size_t bytes, size_t long_bytes) {
    history_budget_ = bytes;
    long_history_budget_ = long_bytes;
  }

 private:
  void post();

  std::unique_ptr<FrameStore> store_;
  HistoryStore* history_ = nullptr;  // the store, if it takes frames
  bool live_ = false;
  RunStatus status_;
  size_t told_end_ = 0;
  std::string told_notice_;
  FramePtr untold_latest_;
  std::deque<std::weak_ptr<StoreJob>> jobs_;

  Queue<News> news_{2};
  Queue<std::weak_ptr<StoreJob>> sent_{64};
  Wakeup news_ready_;
  Wakeup requests_;
  std::atomic<size_t> history_budget_{History::kBudgetBytes};
  std::atomic<size_t> long_history_budget_{History::kBudgetBytes};
  std::atomic<bool> closed_{false};
};

// The TUI's side of a library.
class LibraryFeed : public Feed {
 public:
  LibraryFeed(std::shared_ptr<Library> library, std::vector<SpecPtr> specs)
      : library_(std::move(library)), specs_(std::move(specs)) {}
  LibraryFeed(const LibraryFeed&) = delete;
  LibraryFeed& operator=(const LibraryFeed&) = delete;
  ~LibraryFeed() override { close(); }

  [[nodiscard]] std::vector<SpecPtr> specs() const override { return specs_; }
  [[nodiscard]] bool live() const override { return false; }
  [[nodiscard]] int wake_fd() const override { return library_->news_fd(); }
  void update() override;
  [[nodiscard]] bool over() const override { return over_; }
  [[nodiscard]] std::string notice() const override { return notice_; }

  [[nodiscard]] size_t begin() const override { return end_ - summaries_.size(); }
  [[nodiscard]] size_t end() const override { return end_; }
  [[nodiscard]] const FrameSummary& summary(size_t index) const override {
    return summaries_[index - begin()];
  }
  [[nodiscard]] FramePtr latest() const override { return latest_; }
  void send(std::shared_ptr<StoreJob> job) override;

  // Ends the TUI. Safe from any thread.
  void set_over();
  void close() { library_->close(); }

 private:
  void send_waiting();

  std::shared_ptr<Library> library_;
  std::vector<SpecPtr> specs_;
  std::deque<FrameSummary> summaries_;
  size_t end_ = 0;
  FramePtr latest_;
  std::string notice_;
  std::deque<std::weak_ptr<StoreJob>> unsent_;
  std::atomic<bool> over_{false};
};

}  // namespace kerntop
