"""An import-linter contract: an underscore module belongs to the package that holds it."""

from importlinter import Contract, ContractCheck, output


class PrivateModules(Contract):
    def check(self, graph, verbose):
        wrong = [
            f"{importer} -> {module}"
            for module in sorted(graph.modules)
            if module.rpartition(".")[2].startswith("_") and "." in module
            for importer in graph.find_modules_that_directly_import(module)
            if not f"{importer}.".startswith(module.rpartition(".")[0] + ".")
        ]
        return ContractCheck(kept=not wrong, metadata={"imports": wrong})

    def render_broken_contract(self, check):
        for line in check.metadata["imports"]:
            output.print_error(line)
