// The language of `script`: words, and blocks in square brackets. `$1` is the first further
// argument.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

class Script {
 public:
  Script(const char* text, char** arguments) {
    std::istringstream input(text);
    for (std::string word; input >> word;) {
      words_.push_back(word[0] == '$' ? arguments[std::stoi(word.substr(1)) - 1] : word);
    }
  }

  bool ended() const { return next_ == words_.size(); }
  const std::string& word() { return words_.at(next_++); }
  const char* text() { return word().c_str(); }
  unsigned number() { return std::stoul(word()); }

  Script block() {
    if (word() != "[") throw std::invalid_argument("expected a block");
    Script inner;
    for (int depth = 1;;) {
      const std::string& next = word();
      depth += (next == "[") - (next == "]");
      if (depth == 0) return inner;
      inner.words_.push_back(next);
    }
  }

 private:
  Script() = default;

  std::vector<std::string> words_;
  size_t next_ = 0;
};
