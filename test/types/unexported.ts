import ts from 'typescript';

const NAMED = ts.SymbolFlags.Type | ts.SymbolFlags.BlockScopedVariable;

/** The names that the exports of these declaration files refer to, however indirectly, and that none of them exports. */
export function unexportedTypes(entries: string[]) {
  const program = ts.createProgram(entries, { module: ts.ModuleKind.NodeNext, types: [], noLib: true });
  const checker = program.getTypeChecker();
  const original = (symbol: ts.Symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const exported = entries
    .flatMap((entry) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry))))
    .map(original);

  const reached = new Set(exported);
  const visit = (node: ts.Node) => {
    const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
    if (symbol && original(symbol).flags & NAMED) reached.add(original(symbol));
    ts.forEachChild(node, visit);
  };
  for (const symbol of reached) symbol.declarations?.forEach(visit);
  const isOwn = ({ declarations }: ts.Symbol) => declarations?.[0].getSourceFile().fileName.includes('/slotwise/dist/');
  return [...reached].filter((symbol) => isOwn(symbol) && !exported.includes(symbol)).map(({ name }) => name);
}
