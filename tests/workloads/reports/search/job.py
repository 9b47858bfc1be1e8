def run(steps):
    total = 0
    for step in range(steps):
        total += step * step % 7
    return total
