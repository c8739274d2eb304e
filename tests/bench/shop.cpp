// A C++ program to profile: templates, virtual calls, exceptions and a second thread.
// Usage: shop ROUNDS
#include <algorithm>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <thread>

namespace shop {
struct Step {
	virtual ~Step() = default;
	virtual size_t run(const std::string &order) = 0;
};

struct Parser : Step {
	std::regex item{ "([a-z]+)=([0-9]+)" };

	size_t run(const std::string &order) override
	{
		return std::distance(std::sregex_iterator(order.begin(), order.end(), item), {});
	}
};

struct Stock : Step {
	std::map<std::string, size_t> counts;

	size_t run(const std::string &order) override
	{
		std::istringstream words(order);

		for (std::string word; words >> word;)
			counts[word]++;
		if (counts.size() > 500) {
			counts.clear();
			throw std::length_error("the stock is full");
		}
		return counts.size();
	}
};

std::string make_order(long number)
{
	std::ostringstream order;

	for (int i = 0; i < 20; i++)
		order << "pear=" << (number * 7919 + i) % 100000 << ' ';
	return order.str();
}

void serve(long rounds)
{
	std::unique_ptr<Step> steps[] = { std::make_unique<Parser>(), std::make_unique<Stock>() };

	for (long number = 0; number < rounds; number++) {
		try {
			for (auto &step : steps)
				step->run(make_order(number));
		} catch (const std::length_error &) {
			continue;
		}
	}
}
}

int main(int, char **argv)
{
	shop::serve(std::stol(argv[1]));
	std::thread(shop::serve, std::stol(argv[1])).join();
}
