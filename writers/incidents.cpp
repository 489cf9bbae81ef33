#include "findings/incidents.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

class IncidentsWriter : public Writer {
 public:
  using Writer::Writer;

  [[nodiscard]] Takes takes() const override { return Takes::intervals; }

  std::string render(const Frame& frame) override {
    std::string text;
    for (const auto& [ended, incident] : incidents_.add(frame, preferences_.filter))
      text += ended ? line(incident.last_seen_ns, "ended after " + extent_of(incident), incident)
                    : line(incident.began_ns, "began", incident);
    return text;
  }

  std::string postscript() override {
    std::string text;
    for (const Incident& incident : incidents_.open())
      text += line(incident.last_seen_ns, "last seen after " + extent_of(incident), incident);
    return text;
  }

 private:
  static std::string line(int64_t time_ns, const std::string& change, const Incident& incident) {
    return fmt::format("{} {}: {}\n", format_utc(time_ns, 0), change, printable(incident.sentence));
  }

  Incidents incidents_;
};

}  // namespace

std::unique_ptr<Writer> make_incidents_writer(const Preferences& preferences) {
  return std::make_unique<IncidentsWriter>(preferences);
}

}  // namespace kerntop
