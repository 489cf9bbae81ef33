#pragma once

#include <functional>
#include <thread>

#include "base/queue.hpp"
#include "model/totals.hpp"
#include "recording/history.hpp"

namespace kerntop {

class Engine;

// A feed of frames that a thread of its own produces. That thread also adds them up and packs them for
// rewinding, so the TUI's thread only takes finished work from a queue.
class HistoryFeed : public Feed {
 public:
  // The producer's side.
  class Inlet {
   public:
    // Live, the totals are kept whether or not anyone will look, so they must stay small.
    explicit Inlet(HistoryFeed& feed)
        : feed_(feed), totals_(feed.live() ? Totals::Size::small : Totals::Size::full) {}

    void add(const FramePtr& frame);
    void set_notice(std::string notice);
    // Tells the TUI to end.
    void set_over();
    // Readable when serve() has something to do.
    [[nodiscard]] int request_fd() const { return feed_.requests_.fd(); }
    void serve();
    [[nodiscard]] bool closing() const { return feed_.closing_; }

   private:
    HistoryFeed& feed_;
    FramePacker packer_;
    Totals totals_;
    std::string notice_;
  };

  // `engine` is null for a file. What `produce` throws, update() throws.
  HistoryFeed(std::vector<SpecPtr> specs, Engine* engine, std::function<void(Inlet&)> produce);
  HistoryFeed(const HistoryFeed&) = delete;
  HistoryFeed& operator=(const HistoryFeed&) = delete;
  ~HistoryFeed() override;

  [[nodiscard]] std::vector<SpecPtr> specs() const override { return specs_; }
  [[nodiscard]] bool live() const override { return engine_ != nullptr; }
  [[nodiscard]] int wake_fd() const override { return news_ready_.fd(); }
  void update() override;
  [[nodiscard]] bool over() const override { return over_; }
  [[nodiscard]] std::string notice() const override { return notice_; }

  [[nodiscard]] size_t begin() const override { return history_.begin(); }
  [[nodiscard]] size_t end() const override { return history_.end(); }
  [[nodiscard]] const Summary& summary(size_t index) const override { return history_.summary(index); }
  FramePtr frame(size_t index, const std::string& only_tab) override;
  FramePtr totals(const std::string& tab) override;

  [[nodiscard]] bool collecting(size_t tab) const override;
  void set_collecting(size_t tab, bool on) override;
  void set_interval(int64_t interval_ns) override;

 private:
  struct News {
    FramePtr frame;
    PackedFrame packed;
    FramePtr totals;
    std::optional<std::string> notice;
    std::exception_ptr failure;
    bool over = false;
  };

  void send(News news);

  std::vector<SpecPtr> specs_;
  Engine* engine_;
  Queue<News> news_{16};
  Wakeup news_ready_;
  Wakeup requests_;
  // Copying the totals is costly, so it is done only when the TUI asks.
  std::atomic<bool> wants_totals_{false};
  std::atomic<bool> closing_{false};

  History history_;
  FramePtr latest_;
  FramePtr totals_;
  bool totals_fresh_ = false;
  std::string notice_;
  bool over_ = false;
  std::thread producer_;
};

}  // namespace kerntop
