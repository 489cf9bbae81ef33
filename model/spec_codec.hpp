#pragma once

#include "model/bytes.hpp"
#include "model/label.hpp"
#include "model/spec.hpp"

namespace kerntop {

// The stored form of specs and labels; see docs/recording-format.md. Decoding throws Failure.
void encode_spec(ByteWriter& out, const TabSpec& spec);
SpecPtr decode_spec(ByteReader& in);
void encode_label(ByteWriter& out, const Label& label);
LabelPtr decode_label(ByteReader& in);

}  // namespace kerntop
