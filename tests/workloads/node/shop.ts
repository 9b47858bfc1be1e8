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
// Rounds of one length could fall in step with the samples.
for (let unit = 1; process.cpuUsage().user < end; unit = (unit * 7919) % 60_013) {
  handleCheckout(unit); // at the top
  handleRefund(unit);
  new Invoice(2 * unit);
}
