#include "services/cli/line_editor.h"

#include <histedit.h>
#include <poll.h>
#include <unistd.h>

#include <clocale>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "common/base/environment.h"

namespace plexus::cli {
namespace {

constexpr int kHistoryLines = 1000;

// Empty if the user has no home.
std::filesystem::path HistoryFile() {
  const std::filesystem::path state = EnvironmentValue({"XDG_STATE_HOME"});
  if (!state.empty()) return state / "plexus/history";
  const std::filesystem::path home = EnvironmentValue({"HOME"});
  return home.empty() ? "" : home / ".local/state/plexus/history";
}

char* Prompt(EditLine* /*editor*/) {
  static char prompt[] = "> ";
  return prompt;
}

bool HasInputWaiting() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, /*timeout=*/10) == 1 && input.revents == POLLIN;
}

}  // namespace

LineEditor::LineEditor()
    : history_file_(HistoryFile()),
      history_(history_init(), history_end),
      editor_(nullptr, el_end) {
  // In another locale, libedit would drop whatever is not ASCII.
  if (std::setlocale(LC_CTYPE, "C.UTF-8") == nullptr) std::setlocale(LC_CTYPE, "");
  // Our own copy of ncurses knows only where it was installed.
  setenv("TERMINFO_DIRS", "/etc/terminfo:/lib/terminfo:/usr/share/terminfo:", /*replace=*/0);
  HistEvent event;
  history(history_.get(), &event, H_SETSIZE, kHistoryLines);
  history(history_.get(), &event, H_SETUNIQUE, 1);
  history(history_.get(), &event, H_LOAD, history_file_.c_str());
  editor_.reset(el_init("plexus", stdin, stderr, stderr));
  el_set(editor_.get(), EL_EDITOR, "emacs");
  el_set(editor_.get(), EL_SIGNAL, 1);
  el_set(editor_.get(), EL_PROMPT, Prompt);
  el_set(editor_.get(), EL_HIST, history, history_.get());
  el_set(editor_.get(), EL_BIND, "^I", "ed-insert", nullptr);
  el_set(editor_.get(), EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_source(editor_.get(), nullptr);
}

std::optional<std::string> LineEditor::Read() {
  std::string text;
  for (bool is_pasting = true; is_pasting;) {
    int count = 0;
    const char* line = el_gets(editor_.get(), &count);
    if (line == nullptr) break;
    text += line;
    // Only in its raw mode does a terminal show a line that has no end yet.
    el_set(editor_.get(), EL_PREP_TERM, 1);
    is_pasting = HasInputWaiting();
    if (!is_pasting) el_set(editor_.get(), EL_PREP_TERM, 0);
  }
  if (text.empty()) return std::nullopt;
  absl::StripTrailingAsciiWhitespace(&text);
  if (text.empty() || history_file_.empty()) return text;
  HistEvent event;
  history(history_.get(), &event, H_ENTER, text.c_str());
  std::error_code ignored;  // A chat goes on without its history.
  std::filesystem::create_directories(history_file_.parent_path(), ignored);
  history(history_.get(), &event, H_SAVE, history_file_.c_str());  // For its owner alone to read.
  return text;
}

}  // namespace plexus::cli
