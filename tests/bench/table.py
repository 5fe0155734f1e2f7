def print_table(title, columns, rows):
    print(f"\n{title}\n")
    width = max(map(len, rows))
    for name, cells in {"": columns, **rows}.items():
        texts = [cell if isinstance(cell, str) else f"{cell:,.1f}" if abs(cell) < 100 and cell % 1 else f"{cell:,.0f}" for cell in cells]
        print(f"  {name:{width}}" + "".join(f"  {text:>{max(len(column), 7)}}" for text, column in zip(texts, columns)), flush=True)
