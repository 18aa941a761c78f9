#include "runners/analysis/traces/cards.hpp"

#include <algorithm>
#include <regex>

namespace trainbench::inline analysis {
namespace {

// The rates are in TFLOP/s without sparsity, and in TB/s, as each maker's data sheet gives them.
struct Card {
  const char* pattern;
  double half;
  double tf32;
  double float32;
  double memory;
  int architecture = 0;  // Compute capability 9.0 is 90.
  int multiprocessors = 0;
};

// The first match wins, so a variant comes before its family.
constexpr auto cards = std::to_array<Card>({
    {"GB200", 2500, 1250, 80, 8},
    {"B200", 2250, 1100, 75, 7.7, 100, 148},
    {"GH200", 989, 495, 67, 4},
    {"H200 NVL", 835, 418, 60, 4.8},
    {"H200", 989, 495, 67, 4.8},
    {"H[18]00 NVL", 835, 418, 60, 3.9},
    {"H[18]00 PCIe", 756, 378, 51, 2, 90, 114},
    {"H[18]00", 989, 495, 67, 3.35, 90, 132},
    {"A[18]00.80GB.PCIe", 312, 156, 19.5, 1.935},
    {"A[18]00.*40GB", 312, 156, 19.5, 1.555},
    {R"(\bA[18]00\b)", 312, 156, 19.5, 2.039, 80, 108},
    {"V100-PCIE", 112, 0, 14, 0.9},
    {"V100", 125, 0, 15.7, 0.9, 70, 80},
    {R"(\bT4\b)", 65, 0, 8.1, 0.32},
    {R"(\bA10\b)", 125, 62.5, 31.2, 0.6},
    {R"(\bA40\b)", 149.7, 74.8, 37.4, 0.696},
    {"RTX A6000", 154.8, 77.4, 38.7, 0.768},
    {R"(\bL4\b)", 121, 60, 30.3, 0.3},
    {"L40S", 362, 183, 91.6, 0.864},
    {"RTX 3090$", 71, 35.6, 35.6, 0.936},
    {"RTX 4090$", 165.2, 82.6, 82.6, 1.008},
    {"RTX 5090$", 209.5, 104.8, 104.8, 1.792},
    {"MI355X", 2500, 0, 157.3, 8, 95, 256},
    {"MI325X", 1307, 654, 163.4, 6},
    {"MI300X", 1307, 654, 163.4, 5.3, 94, 304},
    {"MI250X", 191.5, 0, 47.9, 1.638, 90, 110},  // Each of its two dies is a device.
    {"MI250|MI210", 181, 0, 45.3, 1.638, 90, 104},
});

}  // namespace

std::optional<Peaks> peaks_of(const DeviceProperties& device) {
  // A slice of a card has an unknown part of its rates.
  if (device.name.find("MIG") != std::string::npos) return std::nullopt;
  const auto* card = std::ranges::find_if(cards, [&](const Card& one) {
    return std::regex_search(device.name, std::regex(one.pattern));
  });
  if (card == cards.end()) {
    card = std::ranges::find_if(cards, [&](const Card& one) {
      return one.architecture > 0 && one.architecture == 10 * device.major + device.minor &&
             one.multiprocessors == device.multiprocessors;
    });
  }
  if (card == cards.end()) return std::nullopt;
  return Peaks{.half = card->half * 1e12,
               .tf32 = card->tf32 * 1e12,
               .float32 = card->float32 * 1e12,
               .bytes_per_second = card->memory * 1e12};
}

}  // namespace trainbench::inline analysis
