#pragma once

#include "findings/explanation.hpp"
#include "findings/inquiry.hpp"

namespace kerntop::pages {

// The inquiry's filter admits the one process. Sections without lines are left out.
#define PAGE(name) std::vector<Section> name(const Inquiry& inquiry);
#include "findings/pages.def"
#undef PAGE

}  // namespace kerntop::pages
