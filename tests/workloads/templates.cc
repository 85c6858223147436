/* Spends its time in many layers of inlined library templates.   templates ROUNDS */
#include <algorithm>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

namespace index_of_words
{
template <typename Map>
__attribute__((noinline)) size_t count(const std::vector<std::string> &words)
{
	Map counts;
	for (const auto &word : words)
		counts[word]++;
	return counts.size();
}

/* The linker drops it under --gc-sections, but its lines stay in the file, at address 0. */
size_t never_called(std::deque<std::string> &words)
{
	std::stable_sort(words.begin(), words.end(), std::greater<>());
	return words.size();
}
} // namespace index_of_words

int main(int argc, char **argv)
{
	size_t total = 0;
	for (int round = argc > 1 ? atoi(argv[1]) : 100; round > 0; round--) {
		std::vector<std::string> words;
		for (int i = 0; i < 2000; i++)
			words.push_back(std::to_string(i * 7919 % (round + 500)));
		std::function<bool(const std::string &, const std::string &)> by_length =
			[](const auto &a, const auto &b) { return a.size() < b.size(); };
		std::stable_sort(words.begin(), words.end(), by_length);
		std::sort(words.begin(), words.end());
		total += index_of_words::count<std::map<std::string, int>>(words);
		total += index_of_words::count<std::unordered_map<std::string, int>>(words);
	}
	return !total;
}
