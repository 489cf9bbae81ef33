#include "recording/frame_codec.hpp"

#include "recording/spec_codec.hpp"

namespace kerntop {
namespace {

constexpr uint64_t kMostLabels = 4'000'000;  // per tab and chunk
constexpr uint64_t kLargest = INT64_MAX;
// A tab's section may end in a number of flags, which a reader that does not know of them passes over.
constexpr uint64_t kSampledFlag = 1;

// An idle thread's row is all zeros and one whole interval, so it reads the same in every frame.
enum Code : uint64_t { kZero, kWholeInterval, kNull, kFirstNumber };

uint64_t code_of(Value value, int64_t interval_ns) {
  if (value == 0 || value == kUnknown) return value == 0 ? kZero : kNull;
  return value == interval_ns ? uint64_t{kWholeInterval} : ByteWriter::zigzag(value) + (value < 0 ? 3 : 1);
}

// Each index is stored as its distance from the one before.
uint32_t decode_index(ByteReader& in, uint32_t previous, size_t count) {
  const uint64_t index = previous + static_cast<uint64_t>(in.signed_number());
  if (index >= count) fail("an index is out of range");
  return static_cast<uint32_t>(index);
}

void encode_facts(ByteWriter& out, const Snapshot& snapshot) {
  const size_t facts = snapshot.size();
  out.number(facts);
  for (size_t dimension = 0; dimension < snapshot.labels.size(); ++dimension) {
    int64_t previous = 0;
    out.numbers(facts, [&](size_t fact) {
      const int64_t ref = snapshot.ref(fact, dimension);
      return ByteWriter::zigzag(ref - std::exchange(previous, ref));
    });
  }
  out.numbers(snapshot.values.size(),
              [&](size_t index) { return code_of(snapshot.values[index], snapshot.interval_ns); });
  for (const Histogram& histogram : snapshot.histograms) {
    out.number(histogram.bins().size());
    uint32_t previous = 0;
    for (const Histogram::Bin& bin : histogram.bins()) {
      out.number(bin.bucket - std::exchange(previous, bin.bucket));
      out.number(static_cast<uint64_t>(bin.count));
    }
  }
}

}  // namespace

std::string FrameEncoder::encode_tab(Tab& tab, const Snapshot& snapshot) {
  std::string definitions;
  std::string body;
  ByteWriter define(definitions);
  ByteWriter out(body);
  out.number(static_cast<uint64_t>(snapshot.health.state));
  out.text(snapshot.health.reason);
  out.text(snapshot.health.note);
  out.number(static_cast<uint64_t>(snapshot.health.lost));
  out.number(static_cast<uint64_t>(snapshot.interval_ns));
  for (const std::vector<LabelPtr>& table : snapshot.labels) {
    out.number(table.size() - 1);
    int64_t previous = 0;
    for (const LabelPtr& label : std::span(table).subspan(1)) {
      // Labels tend to come in the same order as before, which saves a look-up.
      if (const auto next = static_cast<size_t>(previous + 1);
          next < tab.labels.size() && tab.labels[next] == label) {
        out.signed_number(1);
        ++previous;
        continue;
      }
      const auto [id, created] = tab.ids.insert(reinterpret_cast<uintptr_t>(label.get()));
      if (created) {
        *id = static_cast<uint32_t>(tab.ids.size() - 1);
        tab.labels.push_back(label);
        encode_label(define, *label);
      }
      out.signed_number(*id - std::exchange(previous, *id));
    }
  }
  encode_facts(out, snapshot);
  encode_events(out, snapshot.events);
  if (snapshot.health.sampled) out.number(kSampledFlag);

  std::string section;
  ByteWriter head(section);
  head.number(tab.spec != snapshot.spec ? 1 : 0);
  if (std::exchange(tab.spec, snapshot.spec) != snapshot.spec) encode_spec(head, *tab.spec);
  head.text(definitions);
  return section + body;
}

std::string FrameEncoder::encode(const Frame& frame) {
  std::string bytes;
  ByteWriter out(bytes);
  out.number(static_cast<uint64_t>(frame.time_ns));
  out.number(static_cast<uint64_t>(frame.interval_ns));
  out.number(code_of(frame.cost_ns, 0));
  out.text(frame.host.name);
  out.text(frame.host.release);
  for (const Value load : frame.host.load_hundredths) out.number(code_of(load, 0));
  encode_fields(out, frame.machine);
  out.number(frame.tabs.size());
  tabs_.resize(std::max(tabs_.size(), frame.tabs.size()));
  for (size_t index = 0; index < frame.tabs.size(); ++index)
    out.text(encode_tab(tabs_[index], *frame.tabs[index]));
  return bytes;
}

size_t FrameEncoder::labels() const {
  size_t count = 0;
  for (const Tab& tab : tabs_) count += tab.labels.size();
  return count;
}

Value FrameDecoder::decode_value(ByteReader& in, int64_t interval_ns) const {
  const uint64_t code = version_ == 1 ? in.at_most(kLargest - 1 + kFirstNumber) : in.number();
  if (code < kFirstNumber) return code == kNull ? kUnknown : (code == kZero ? 0 : interval_ns);
  if (version_ == 1) return static_cast<Value>(code - kFirstNumber + 1);
  return code % 2 != 0 ? static_cast<Value>(code / 2) : 1 - static_cast<Value>(code / 2);
}

SnapshotPtr FrameDecoder::decode_facts(const Tab& tab, ByteReader& in) const {
  auto snapshot = std::make_shared<Snapshot>(tab.spec);
  snapshot->health.state = static_cast<State>(in.at_most(static_cast<uint64_t>(State::unavailable)));
  snapshot->health.reason = in.text();
  snapshot->health.note = in.text();
  snapshot->health.lost = static_cast<int64_t>(in.at_most(kLargest));
  snapshot->interval_ns = static_cast<int64_t>(in.at_most(kLargest));
  for (std::vector<LabelPtr>& table : snapshot->labels) {
    uint32_t id = 0;
    for (uint64_t count = in.at_most(tab.labels.size()); count > 0; --count) {
      id = decode_index(in, id, tab.labels.size());
      table.push_back(tab.labels[id]);
    }
  }

  // Every ref and value takes a byte or more, which bounds what a count can make us allocate.
  const size_t dimensions = snapshot->labels.size();
  const size_t facts = in.at_most(in.left() / (dimensions + tab.spec->measures.size()));
  snapshot->refs.resize(facts * dimensions);
  for (size_t dimension = 0; dimension < dimensions; ++dimension) {
    uint32_t ref = 0;
    for (size_t fact = 0; fact < facts; ++fact) {
      ref = decode_index(in, ref, snapshot->labels[dimension].size());
      snapshot->refs[fact * dimensions + dimension] = ref;
    }
  }
  snapshot->values.resize(facts * tab.spec->measures.size());
  for (Value& value : snapshot->values) value = decode_value(in, snapshot->interval_ns);
  if (!tab.spec->histogram.empty()) snapshot->histograms.resize(facts);
  for (Histogram& histogram : snapshot->histograms) {
    uint32_t bucket = 0;
    for (uint64_t bins = in.at_most(Histogram::kBuckets); bins > 0; --bins) {
      bucket += static_cast<uint32_t>(in.at_most(Histogram::kBuckets - 1 - bucket));
      histogram.add(bucket, static_cast<int64_t>(in.at_most(kLargest)));
    }
  }
  if (version_ > 1) snapshot->events = decode_events(in);
  if (version_ > 1 && in.left() > 0) snapshot->health.sampled = (in.number() & kSampledFlag) != 0;
  return snapshot;
}

FramePtr FrameDecoder::decode(std::string_view bytes, bool skim) {
  ByteReader in(bytes);
  auto frame = std::make_shared<Frame>();
  frame->time_ns = static_cast<int64_t>(in.at_most(kLargest));
  frame->interval_ns = static_cast<int64_t>(in.at_most(kLargest));
  frame->cost_ns = decode_value(in, 0);
  frame->host.name = in.text();
  frame->host.release = in.text();
  for (Value& load : frame->host.load_hundredths) load = decode_value(in, 0);
  if (version_ > 1) frame->machine = decode_fields(in);
  const size_t tabs = in.at_most(kMostTabs);
  tabs_.resize(std::max(tabs_.size(), tabs));
  for (Tab& tab : std::span(tabs_).first(tabs)) {
    ByteReader section(in.text());
    if (section.number() != 0) tab.spec = decode_spec(section, version_, known_);
    if (!tab.spec) fail("a tab lacks its description");
    if (!only_tab_.empty() && tab.spec->id != only_tab_) continue;
    for (ByteReader definitions(section.text()); definitions.left() > 0;) {
      if (tab.labels.size() == kMostLabels) fail("a chunk has more than {} names", kMostLabels);
      tab.labels.push_back(decode_label(definitions));
    }
    if (!skim) frame->tabs.push_back(decode_facts(tab, section));
  }
  return frame;
}

}  // namespace kerntop
