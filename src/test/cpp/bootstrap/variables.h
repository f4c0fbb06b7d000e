#pragma once

#include <cstdlib>
#include <map>
#include <sstream>
#include <string>

namespace narrowcast::bootstrap {

/// Reads "NAME=value ...". The last value of a name counts.
inline std::map<std::string, std::string> parse_variables(const std::string& list) {
  std::map<std::string, std::string> variables;
  std::istringstream words(list);
  for (std::string name, value; std::getline(words >> std::ws, name, '=') && words >> value;) {
    variables[name] = value;
  }
  return variables;
}

/// Keeps "NAME=value ..." in the environment while it lives.
class Variables {
 public:
  explicit Variables(const std::string& list) : variables_(parse_variables(list)) {
    for (const auto& [name, value] : variables_) setenv(name.c_str(), value.c_str(), 1);
  }
  Variables(const Variables&) = delete;
  Variables& operator=(const Variables&) = delete;
  ~Variables() {
    for (const auto& [name, value] : variables_) unsetenv(name.c_str());
  }

 private:
  std::map<std::string, std::string> variables_;
};

}  // namespace narrowcast::bootstrap
