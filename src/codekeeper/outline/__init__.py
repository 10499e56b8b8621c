"""This package finds the definitions and keys of a file, and where each one starts and ends."""

from codekeeper.outline.languages import has_outline
from codekeeper.outline.outliner import Outliner
from codekeeper.outline.symbols import Symbol, SymbolTable, address, find_symbol

__all__ = ["Outliner", "Symbol", "SymbolTable", "address", "find_symbol", "has_outline"]
