"""Reads SPIR-V assembly, as `vkmlc --emit spirv` and spirv-dis print it."""

import re
from dataclasses import dataclass

# What differs between the invocations of a workgroup.
OWN_IDS = {"LocalInvocationId", "LocalInvocationIndex", "GlobalInvocationId", "SubgroupId"}
OWN_IDS |= {"SubgroupLocalInvocationId"}


@dataclass
class Instruction:
    result: str | None
    op: str
    operands: list[str]
    block: str | None


class Module:
    def __init__(self, assembly):
        self.instructions, block = [], None
        for result, op, rest in re.findall(r"^ *(?:(%\w+) = )?(Op\w+)(.*)", assembly, re.M):
            block = result if op == "OpLabel" else block
            self.instructions.append(Instruction(result or None, op, rest.split(), block))
        self.definitions = {each.result: each for each in self.instructions}

    def all(self, pattern):
        return [each for each in self.instructions if re.fullmatch(pattern, each.op)]

    def type_of(self, value):
        return self.definitions[self.definitions[value].operands[0]]

    def built_ins(self):
        """Their names, by variable."""
        notes = (each.operands for each in self.all("OpDecorate"))
        return {note[0]: note[2] for note in notes if note[1] == "BuiltIn"}

    def values_of(self, name):
        """All that an integer, or a variable, can hold. It must be made of constants."""
        source = self.definitions[name]
        if source.op in ("OpConstant", "OpSpecConstant"):
            return {int(source.operands[1])}
        if source.op == "OpSpecConstantOp":
            apply = {"BitwiseAnd": int.__and__, "ISub": int.__sub__}[source.operands[1]]
            left, right = map(self.values_of, source.operands[2:])
            return {apply(a, b) for a in left for b in right}
        if source.op == "OpIAdd":
            left, right = map(self.values_of, source.operands[1:])
            return {a + b for a in left for b in right}
        if source.op == "OpLoad":
            origins = [source.operands[1]]
        elif source.op == "OpVariable":
            origins = [each.operands[1] for each in self.all("OpStore") if each.operands[0] == name]
        else:
            assert source.op == "OpFunctionParameter", source
            before = self.instructions[: self.instructions.index(source)][::-1]
            place, owner = next(
                (i, each) for i, each in enumerate(before) if each.op == "OpFunction"
            )
            calls = (each.operands for each in self.all("OpFunctionCall"))
            origins = [call[2 + place] for call in calls if call[1] == owner.result]
        return set().union(*map(self.values_of, origins))

    def successors(self):
        blocks = {each.result: [] for each in self.all("OpLabel")}
        for each in self.all("OpBranch|OpBranchConditional|OpSwitch"):
            blocks[each.block] = [operand for operand in each.operands if operand in blocks]
        return blocks

    def divergent_blocks(self):
        """Those that some invocations of a workgroup may enter without the others."""
        successors = self.successors()
        after = post_dominators(successors)
        varying = {name for name, kind in self.built_ins().items() if kind in OWN_IDS}
        divergent, joins, size = set(), set(), None
        while size != (size := len(varying) + len(divergent) + len(joins)):
            for each in self.instructions:
                varies = not varying.isdisjoint(each.operands)
                if each.op in ("OpBranchConditional", "OpSwitch") and varies:
                    meeting = after[each.block] - {each.block}
                    reached = reach(successors, each.block, meeting)
                    divergent |= reached - meeting
                    joins |= reached
                elif each.op == "OpStore" and (varies or each.block in divergent):
                    varying |= self.own_variable(each.operands[0])
                elif each.result and (
                    varies
                    or each.op.startswith("OpGroupNonUniform")
                    or (each.op == "OpPhi" and each.block in joins)
                ):
                    varying.add(each.result)
        return divergent

    def own_variable(self, pointer):
        """The variable that it points into, if each invocation has its own."""
        while (root := self.definitions[pointer]).op == "OpAccessChain":
            pointer = root.operands[1]
        return {pointer} if root.operands[1:2] in (["Function"], ["Private"]) else set()


def post_dominators(successors):
    """For each block, those that every path from it passes."""
    after, last = dict.fromkeys(successors, frozenset(successors)), None
    while last != after:
        last = dict(after)
        for block, following in reversed(successors.items()):
            common = frozenset.intersection(*(after[b] for b in following)) if following else ()
            after[block] = frozenset({block, *common})
    return after


def reach(successors, start, ends):
    """The blocks that paths from `start` enter, up to and with any of `ends`."""
    reached, waiting = set(), list(successors[start])
    while waiting:
        if (block := waiting.pop()) not in reached:
            reached.add(block)
            waiting += [] if block in ends else successors[block]
    return reached
