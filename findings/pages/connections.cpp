// A process's sockets and what its epoll sets watch, with like ones folded.
#include <fmt/core.h>

#include "base/text.hpp"
#include "findings/pages.hpp"

namespace kerntop {
namespace {

constexpr std::string_view kConnectionsTab = "connections";
constexpr size_t kMostConnectionLines = 25;

// The descriptors that share an epoll set, a role, a target and a last speaker.
struct Fold {
  std::string role;
  std::string target;
  View::Row row = 0;  // the speaker's, whose children are the peers
  Value count = 0;
};

std::vector<Fold> folds_under(View& view, View::Row epoll) {
  std::vector<Fold> folds;
  for (View::Rows roles = view.children(epoll); !roles.empty(); ++roles.first) {
    for (View::Rows targets = view.children(roles.first); !targets.empty(); ++targets.first) {
      for (View::Rows rows = view.children(targets.first); !rows.empty(); ++rows.first) {
        if (const Value count = view.value(rows.first, "descriptors"); count > 0)
          folds.push_back({view.label(roles.first).name, view.label(targets.first).name, rows.first, count});
      }
    }
  }
  // What may be a trouble comes first, so that it is not among those that are left out.
  std::ranges::stable_sort(folds, std::greater(), [&](const Fold& fold) {
    const bool has_waiting = view.value(fold.row, "queued_bytes") > 0 || view.value(fold.row, "backlog") > 0;
    const bool has_asked = fold.role == "connected" && view.label(fold.row).name == "self";
    return std::pair(has_waiting || has_asked || fold.role == "connecting", fold.count);
  });
  return folds;
}

// Such as "postgres 811 and 3 more", or empty.
std::string peers_of(View& view, const Fold& fold) {
  std::vector<std::string> names;
  for (View::Rows rows = view.children(fold.row); !rows.empty(); ++rows.first) {
    const Label& peer = view.label(rows.first);
    if (is_named(peer) && view.value(rows.first, "descriptors") > 0) names.push_back(caption(peer));
  }
  if (names.size() <= 2) return join(names, " and ");
  return fmt::format("{} and {} other processes", names[0], names.size() - 1);
}

std::string fold_subject(View& view, const Fold& fold) {
  const std::string peers = peers_of(view, fold);
  const std::string from = fold.role == "accepted" ? "from " : "";
  const std::string where = fold.target + (peers.empty() ? "" : " (" + from + peers + ")");
  if (fold.role == "file") return fmt::format("{} {}", fold.count, where);
  const std::string_view link = fold.role == "listening" || fold.role == "accepted" ? "on" : "to";
  return fmt::format("{} {} {} {}", fold.count, fold.role, link, where);
}

std::string fold_state(View& view, const Fold& fold) {
  std::vector<std::string> parts;
  const std::string newest = format_age(view.value(fold.row, "least_silence_ns"));
  const std::string oldest = format_age(view.value(fold.row, "silence_ns"));
  const std::string age = newest == oldest ? oldest : newest + " to " + oldest;
  const std::string& speaker = view.label(fold.row).name;
  if (speaker == "self") parts.push_back(fmt::format("this process spoke last, {} ago", age));
  if (speaker == "peer") parts.push_back(fmt::format("the peer spoke last, {} ago", age));
  if (speaker == "nobody") parts.push_back(fmt::format("nothing was said in {}", age));
  if (speaker == "closed") parts.push_back(fmt::format("the peer has closed; silent for {}", age));
  if (fold.role == "connecting") parts.push_back("no reply for " + age);
  for (const auto& [measure, unit, words] : {std::tuple{"unread_bytes", Unit::bytes, "unread"},
                                             {"queued_bytes", Unit::bytes, "not yet acknowledged"},
                                             {"backlog", Unit::count, "waiting to be accepted"}}) {
    if (const Value amount = view.value(fold.row, measure); amount > 0)
      parts.push_back(fmt::format("{} {}", format_value(unit, amount), words));
  }
  return parts.empty() ? "" : ": " + join(parts, "; ");
}

void add_fold_lines(View& view, View::Row epoll, std::string_view indent, std::vector<std::string>& lines) {
  const std::vector<Fold> folds = folds_under(view, epoll);
  Value rest = 0;
  for (size_t index = 0; index < folds.size(); ++index) {
    if (index < kMostConnectionLines) {
      lines.push_back(
          fmt::format("{}{}{}", indent, fold_subject(view, folds[index]), fold_state(view, folds[index])));
    } else {
      rest = saturating_sum(rest, folds[index].count);
    }
  }
  if (rest > 0) lines.push_back(fmt::format("{}and {} more", indent, rest));
}

}  // namespace

std::vector<Section> pages::connections(const Inquiry& inquiry) {
  constexpr size_t kMostSets = 8;
  std::optional<View> view =
      inquiry.view(kConnectionsTab, {"epoll", "role", "target", "speaker", "peer"}, "descriptors");
  if (!view) return {};
  Section sockets{"Connections", {}};
  Section watched{"What its epoll sets watch", {}};
  size_t sets = 0;
  for (View::Rows rows = view->children(View::kRoot); !rows.empty(); ++rows.first) {
    const Label& epoll = view->label(rows.first);
    if (!is_named(epoll)) {
      add_fold_lines(*view, rows.first, "", sockets.lines);
    } else if (view->value(rows.first, "descriptors") > 0 && ++sets <= kMostSets) {
      watched.lines.push_back(fmt::format("descriptor {}:", epoll.name));
      add_fold_lines(*view, rows.first, "  ", watched.lines);
    }
  }
  if (sets > kMostSets) watched.lines.push_back(fmt::format("and {} more sets", sets - kMostSets));
  return {std::move(sockets), std::move(watched)};
}

}  // namespace kerntop
