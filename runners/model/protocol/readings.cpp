#include "runners/model/protocol/readings.hpp"

#include <fmt/format.h>

namespace trainbench::inline schema {

std::string device_type(const Environment& environment) {
  return environment.device.substr(0, environment.device.find(':'));
}

Settings flatten(const Environment& environment) {
  auto all = environment.details;
  all.insert({{"device", environment.device},
              {"machine", environment.machine},
              {"worker", environment.worker},
              {"libtorch", environment.libtorch},
              {"threads", std::to_string(environment.threads)}});
  return all;
}

std::vector<std::string> differences(const Settings& before, const Settings& after) {
  auto either = before;
  either.insert(after.begin(), after.end());
  const auto value = [](const Settings& settings, const std::string& name) {
    return settings.contains(name) ? settings.at(name) : "none";
  };
  std::vector<std::string> lines;
  for (const auto& [name, ignored] : either) {
    if (value(before, name) == value(after, name)) continue;
    lines.push_back(fmt::format("{}: {} -> {}", name, value(before, name), value(after, name)));
  }
  return lines;
}

std::vector<std::string> conflicts(const Settings& one, const Settings& other) {
  std::vector<std::string> names;
  for (const auto& [name, value] : one) {
    if (other.contains(name) && other.at(name) != value) names.push_back(name);
  }
  return names;
}

}  // namespace trainbench::inline schema
