// SPDX-License-Identifier: MIT
// It answers each line "COMMAND COUNT" after that many rounds of calls.
#include <iostream>
#include <string>

#define KEEP __attribute__((noipa))

struct Counter {
    virtual ~Counter() = default;
};

struct Bell {
    virtual void ring(int) = 0;
};

struct Till : Counter, Bell {
    KEEP ~Till() override {}
    KEEP void ring(int) override {}
    KEEP void ring(const char *, int) const {}
    KEEP std::string receipt() { return ""; }
    KEEP bool operator<(const Till &) { return false; }
};

namespace shop {
namespace {
template <typename T> struct Box {
    template <typename U> KEEP static unsigned long put(T, U) { return 0; }
};
}
}

extern "C" KEEP void refuse() { throw 1; }

int main() {
    std::string command;
    Till till;
    Bell *volatile bell = &till;

    for (int count; std::cin >> command >> count; std::cout << "done" << std::endl)
        while (count-- > 0) {
            bell->ring(1);
            till.ring("a", 2);
            till.receipt();
            (void)(till < till);
            shop::Box<int>::put(1, 'a');
            shop::Box<long>::put(1, 2);
            try {
                refuse();
            } catch (int) {
            }
        }
}
