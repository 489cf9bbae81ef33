#pragma once

#include "model/spec.hpp"

namespace kerntop {

// The specs of the built-in tabs. A collector gives dimensions and measures in the order of its spec.
SpecPtr why_spec();
SpecPtr stuck_spec();
SpecPtr sched_spec();
SpecPtr faults_spec();
SpecPtr locks_spec(bool with_holds);
SpecPtr io_spec(bool with_files);
SpecPtr memory_spec();

}  // namespace kerntop
