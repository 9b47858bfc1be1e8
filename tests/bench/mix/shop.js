// node shop.js PORT: a JSON service on the loopback address.
const http = require("node:http");

const stock = Array.from({ length: 300 }, (_, id) => ({ id, name: `item ${id * 7919}`, price: id % 97 }));

function search(query) {
  const pattern = new RegExp(query);
  return stock.filter((item) => pattern.test(item.name)).sort((a, b) => a.price - b.price);
}

let served = 0;
http
  .createServer((request, response) => {
    response.setHeader("Content-Type", "application/json");
    response.end(JSON.stringify(search(String(served++ % 10))));
  })
  .listen(Number(process.argv[2]), "127.0.0.1");
