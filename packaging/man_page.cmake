# Writes PAGE from ncref.1.in and the help that COMMAND prints.

# The help as roff text. Its lines are never requests, since all that start with a dot are indented.
function(read_help result)
  execute_process(COMMAND ${COMMAND} ${ARGN} --help OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\\" "\\e" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# Turns each "  TERM  meaning" into a tagged paragraph, and joins the lines that continue it.
function(tag_terms result text)
  string(REGEX REPLACE "\n       +" "\n.br\n" text "${text}")
  string(REGEX REPLACE "\n  ([^ \n]+( [^ \n]+)*)  +" "\n.TP\n.B \\1\n" text "${text}")
  string(REGEX REPLACE "\n\n+" "\n" text "${text}")
  string(STRIP "${text}" text)
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

read_help(overview)
string(REGEX MATCH "\nSettings[^\n]*((\n  [^\n]*)+)" unused "${overview}")
tag_terms(SETTINGS "${CMAKE_MATCH_1}")

string(REGEX MATCH "\nVerbs:(\n  [^\n]*)+" listing "${overview}")
string(REGEX MATCHALL "\n  [a-z]+" verbs "${listing}")
list(TRANSFORM verbs STRIP)
foreach(verb IN LISTS verbs)
  read_help(help ${verb})
  string(REGEX REPLACE "^Usage: ([^\n]*)" ".SS \\1" help "${help}")
  string(REPLACE "\nOptions:" "" help "${help}")
  tag_terms(help "${help}")
  string(APPEND VERBS "${help}\n")
endforeach()
string(STRIP "${VERBS}" VERBS)

configure_file(${CMAKE_CURRENT_LIST_DIR}/ncref.1.in ${PAGE} @ONLY)
file(TOUCH ${PAGE})
