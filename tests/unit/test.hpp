#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#define KERNTOP_CONTAINS Catch::Matchers::ContainsSubstring
#else
#include <catch2/catch.hpp>
#define KERNTOP_CONTAINS Catch::Matchers::Contains
#endif

// Matches text that has this part. Catch2 3 has another name for it than Catch2 2.
inline auto Has(const std::string& part) { return KERNTOP_CONTAINS(part); }
