// Three seconds of JSON, regular expressions and sorting.
function countWords(round) {
  const items = Array.from({ length: 3000 }, (_, i) => ({ name: `item ${(i * round) % 1000}` }));
  const names = JSON.parse(JSON.stringify(items)).map((item) => item.name);
  names.sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
  return new Set(names.join(' ').match(/\d+/g)).size;
}
for (let round = 1; process.cpuUsage().user < 3e6; round++) countWords(round);
