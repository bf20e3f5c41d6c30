// Runs the scenario that the command line names.
#include <map>

#include "harness.h"

std::vector<std::string> words;

static std::map<std::string, void (*)()>& scenarios() {
    static std::map<std::string, void (*)()> all;
    return all;
}

bool add_scenario(const char* name, void (*body)()) { return scenarios().emplace(name, body).second; }

int main(int count, char** arguments) {
    words.assign(arguments + 2, arguments + count);
    if (aclInit(nullptr) != 0 || aclrtSetDevice(0) != 0) return 1;
    scenarios().at(arguments[1])();
}
