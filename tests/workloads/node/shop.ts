// Tests bundle and minify this. Three callers of priceBasket() take 50, 30 and 20% of the time, for as
// many CPU milliseconds as the argument says. Tests look for the comments.
import { Invoice, priceBasket } from "./basket";

function handleCheckout(unit: number): number { // handleCheckout
  return priceBasket(5 * unit) + 1; // in handleCheckout
}

const handleRefund = (unit: number): number => { // handleRefund
  return priceBasket(3 * unit) + 1; // in handleRefund
};

const end = process.cpuUsage().user + Number(process.argv[2]) * 1000;
console.log("ready");
while (process.cpuUsage().user < end) {
  handleCheckout(30_000); // at the top
  handleRefund(30_000);
  new Invoice(60_000);
}
