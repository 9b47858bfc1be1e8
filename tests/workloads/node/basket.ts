// A module of shop.ts. Tests look for the comments.
export function priceBasket(rounds: number): number { // priceBasket
  let sum = 1;
  for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) & 0xffff; // in priceBasket
  return sum;
}

export class Invoice {
  total: number;

  constructor(rounds: number) { // Invoice
    this.total = priceBasket(rounds); // in Invoice
  }
}
