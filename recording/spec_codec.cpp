#include "recording/spec_codec.hpp"

#include "base/text.hpp"

namespace kerntop {
namespace {

constexpr uint64_t kMostColumns = 64;
constexpr uint64_t kMostItems = 1024;

void encode_texts(ByteWriter& out, const std::vector<std::string>& texts) {
  out.number(texts.size());
  for (const std::string& text : texts) out.text(text);
}

// Ids become JSON keys, CSV headers and metric names as they are.
std::string decode_id(ByteReader& in) {
  const std::string_view id = in.text();
  if (id.empty() || id.size() > 64 ||
      id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    fail("an id is malformed");
  }
  return std::string(id);
}

std::vector<std::string> decode_ids(ByteReader& in) {
  std::vector<std::string> ids(in.at_most(kMostColumns));
  for (std::string& id : ids) id = decode_id(in);
  return ids;
}

std::string decode_prose(ByteReader& in) {
  return printable(in.text().substr(0, kMostItems), Charset::ascii);
}

Measure decode_measure(ByteReader& in) {
  constexpr auto kLastRule = static_cast<uint64_t>(Rule::percentile);
  Measure measure;
  measure.id = decode_id(in);
  measure.title = decode_prose(in);
  measure.help = decode_prose(in);
  measure.unit = static_cast<Unit>(in.at_most(static_cast<uint64_t>(Unit::nanoseconds)));
  measure.across_rows = static_cast<Rule>(in.at_most(kLastRule));
  measure.across_time = static_cast<Rule>(in.at_most(kLastRule));
  measure.rank = static_cast<int>(in.at_most(kMostColumns));
  measure.percent = static_cast<int>(in.at_most(100));
  measure.symbol = static_cast<char>(in.at_most('~'));
  if (measure.symbol != 0 && measure.symbol < ' ') fail("a bar symbol is not printable");
  measure.explained_by = decode_ids(in);
  return measure;
}

struct FieldEncoder {
  ByteWriter& out;
  void operator()(std::monostate /*null*/) const {}
  void operator()(bool value) const { out.number(value ? 1 : 0); }
  void operator()(int64_t value) const { out.signed_number(value); }
  void operator()(const std::string& value) const { out.text(value); }
  void operator()(const std::vector<std::string>& values) const { encode_texts(out, values); }
  void operator()(const std::vector<int64_t>& values) const {
    out.number(values.size());
    for (const int64_t value : values) out.signed_number(value);
  }
};

FieldValue decode_field_value(ByteReader& in) {
  switch (in.at_most(std::variant_size_v<FieldValue> - 1)) {
    case 0:
      return {};
    case 1:
      return in.number() != 0;
    case 2:
      return in.signed_number();
    case 3:
      return std::string(in.text());
    case 4: {
      std::vector<std::string> texts(in.at_most(kMostItems));
      for (std::string& text : texts) text = in.text();
      return texts;
    }
    default: {
      std::vector<int64_t> numbers(in.at_most(kMostItems));
      for (int64_t& number : numbers) number = in.signed_number();
      return numbers;
    }
  }
}

void adopt(TabSpec& recorded, const TabSpec& own) {
  recorded.presentation = own.presentation;
  for (Dimension& dimension : recorded.dimensions) {
    if (const auto index = own.dimension(dimension.id)) dimension = own.dimensions[*index];
  }
}

}  // namespace

void encode_spec(ByteWriter& out, const TabSpec& spec) {
  for (const std::string* text : {&spec.id, &spec.title, &spec.help, &spec.sort, &spec.histogram})
    out.text(*text);
  encode_texts(out, spec.dimension_ids());
  for (const Dimension& dimension : spec.dimensions) out.number(static_cast<uint64_t>(dimension.kind));
  encode_texts(out, spec.levels);
  out.number(spec.streams ? 1 : 0);
  out.number(spec.opens_cumulative ? 1 : 0);
  out.number(static_cast<uint64_t>(spec.open_levels));
  out.number(spec.measures.size());
  for (const Measure& measure : spec.measures) {
    for (const std::string* text : {&measure.id, &measure.title, &measure.help}) out.text(*text);
    for (const int number :
         {static_cast<int>(measure.unit), static_cast<int>(measure.across_rows),
          static_cast<int>(measure.across_time), measure.rank, measure.percent, int{measure.symbol}}) {
      out.number(static_cast<uint64_t>(number));
    }
    encode_texts(out, measure.explained_by);
  }
}

SpecPtr decode_spec(ByteReader& in, uint32_t version, const std::vector<SpecPtr>& known) {
  auto spec = std::make_shared<TabSpec>();
  spec->id = decode_id(in);
  spec->title = decode_prose(in);
  spec->help = decode_prose(in);
  spec->sort = decode_id(in);
  spec->histogram = decode_prose(in);
  for (std::string& id : decode_ids(in)) spec->dimensions.push_back({std::move(id)});
  for (Dimension& dimension : spec->dimensions) {
    if (version > 1) dimension.kind = static_cast<Kind>(in.at_most(static_cast<uint64_t>(Kind::stack)));
  }
  spec->levels = decode_ids(in);
  spec->streams = in.number() != 0;
  spec->opens_cumulative = in.number() != 0;
  spec->open_levels = static_cast<int>(in.at_most(kMostColumns));
  spec->measures.resize(in.at_most(kMostColumns));
  for (Measure& measure : spec->measures) measure = decode_measure(in);
  if (spec->levels.empty() || !spec->resolve(spec->levels) || !spec->measure(spec->sort)) {
    fail("the description of tab {} contradicts itself", spec->id);
  }
  for (const SpecPtr& own : known) {
    if (own->id == spec->id) adopt(*spec, *own);
  }
  return spec;
}

void encode_fields(ByteWriter& out, const std::vector<Field>& fields) {
  out.number(fields.size());
  for (const Field& field : fields) {
    out.text(field.name);
    out.number(field.value.index());
    std::visit(FieldEncoder{out}, field.value);
  }
}

std::vector<Field> decode_fields(ByteReader& in) {
  std::vector<Field> fields(in.at_most(kMostColumns));
  for (Field& field : fields) {
    field.name = decode_id(in);
    field.value = decode_field_value(in);
  }
  return fields;
}

void encode_events(ByteWriter& out, const std::vector<Event>& events) {
  out.number(events.size());
  for (const Event& event : events) {
    out.text(event.kind);
    out.number(static_cast<uint64_t>(event.time_ns));
    out.text(event.sentence);
    encode_fields(out, event.fields);
  }
}

std::vector<Event> decode_events(ByteReader& in) {
  std::vector<Event> events(in.at_most(kMostItems));
  for (Event& event : events) {
    event.kind = decode_id(in);
    event.time_ns = static_cast<int64_t>(in.at_most(INT64_MAX));
    event.sentence = in.text();
    event.fields = decode_fields(in);
  }
  return events;
}

void encode_label(ByteWriter& out, const Label& label) {
  out.fixed(label.key, sizeof label.key);
  out.text(label.name);
  out.number(static_cast<uint32_t>(label.pid));
  out.number(static_cast<uint32_t>(label.tid));
  out.number(label.exited ? 1 : 0);
  encode_fields(out, label.fields);
}

LabelPtr decode_label(ByteReader& in) {
  auto label = std::make_shared<Label>();
  label->key = in.fixed(sizeof label->key);
  label->name = in.text();
  label->pid = static_cast<int32_t>(in.at_most(INT32_MAX));
  label->tid = static_cast<int32_t>(in.at_most(INT32_MAX));
  label->exited = in.number() != 0;
  label->fields = decode_fields(in);
  return label;
}

}  // namespace kerntop
