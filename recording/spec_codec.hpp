#pragma once

#include "base/bytes.hpp"
#include "model/snapshot.hpp"

namespace kerntop {

// The stored form of specs and labels; see docs/recording-format.md. Decoding throws Failure.
void encode_spec(ByteWriter& out, const TabSpec& spec);
// What a recording does not store, it takes from the spec in `known` that has the same id.
SpecPtr decode_spec(ByteReader& in, uint32_t version, const std::vector<SpecPtr>& known);
void encode_fields(ByteWriter& out, const std::vector<Field>& fields);
std::vector<Field> decode_fields(ByteReader& in);
void encode_events(ByteWriter& out, const std::vector<Event>& events);
std::vector<Event> decode_events(ByteReader& in);
void encode_label(ByteWriter& out, const Label& label);
LabelPtr decode_label(ByteReader& in);

}  // namespace kerntop
