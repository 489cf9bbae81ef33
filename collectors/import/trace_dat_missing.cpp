// Stands in for trace_dat.cpp in the static build.
#include "base/failure.hpp"
#include "collectors/import/trace_files.hpp"

namespace kerntop {

void read_trace_dat(const std::string& /*path*/, TraceReplay& /*replay*/) {
  fail(
      "this static build of kerntop cannot read trace.dat, since it lacks libtracecmd; the packaged build "
      "can");
}

}  // namespace kerntop
