"""Formulas as Python source."""


cdef object head_of(formula):
    return formula[0] if isinstance(formula, tuple) else None


cdef tuple as_sum(formula):
    """The parts and the constant of an expression."""
    return formula[1:] if head_of(formula) == "+" else (((1, formula),), 0)


cdef bint divides_by_number(formula) except -1:
    return head_of(formula) == "//" and isinstance(formula[1][1], int)


cdef str factor_text(formula):
    text = formula_text(formula)
    return f"({text})" if head_of(formula) in ("+", "//", "%") else text


cdef str division_text(str operator, dividend, divisor):
    # The operators read from the left, so a product needs parentheses only as the divisor.
    is_product = head_of(dividend) == "+" and len(dividend[1]) == 1 and dividend[2] == 0
    left = formula_text(dividend) if is_product and dividend[1][0][0] > 0 else factor_text(dividend)
    right = f"({formula_text(divisor)})" if head_of(divisor) in ("*", "broadcast") else factor_text(divisor)
    return f"{left}{operator}{right}"


cdef str call_text(str function, operands):
    return f"{function}({', '.join([formula_text(operand) for operand in operands])})"


cdef tuple with_remainders(parts, constant):
    """Writes x - n*(x//n) as x % n."""
    scales = {product: scale for scale, product in parts}
    for _, quotient in parts:
        if quotient not in scales or not divides_by_number(quotient):
            continue
        dividend, divisor = quotient[1]
        times, left = divmod(-scales[quotient], divisor)
        inner_parts, inner_constant = as_sum(dividend)
        if left == 0 and all([scales.get(product) == times * scale for scale, product in inner_parts]):
            for _, product in inner_parts:
                del scales[product]
            del scales[quotient]
            remainder = ("%", quotient[1])
            scales[remainder] = times
            constant -= times * inner_constant
    return [(scale, product) for product, scale in scales.items()], constant


cdef tuple factors_of(product):
    return product[1] if head_of(product) == "*" else (product,)


cdef tuple divide_by_shifted(dict scales, atom):
    """A number k and the quotient by atom + k, if there is one. Both sums map factors to coefficients."""
    quotient, rest = {}, {}
    for factors, scale in scales.items():
        if atom in factors:
            at = factors.index(atom)
            quotient[factors[:at] + factors[at + 1:]] = scale
        else:
            rest[factors] = scale
    if not quotient:
        return None
    first = next(iter(quotient))
    shift = rest.get(first, 0) // quotient[first]
    expected = {factors: shift * scale for factors, scale in quotient.items() if shift != 0}
    return (shift, quotient) if rest == expected else None


cdef str factored_text(parts, constant):
    """A product of sizes such as `8*n*(h - 2)*(w - 2)`, which the algebra holds multiplied out; or None."""
    scales = {factors_of(product): scale for scale, product in parts}
    if constant != 0:
        scales[()] = constant
    factors = []
    for atom in factors_of(parts[0][1]):
        division = divide_by_shifted(scales, atom)
        if division is None:
            return None
        shift, scales = division
        factors.append(atom if shift == 0 else ("+", ((1, atom),), shift))
    if len(factors) < 2 or list(scales) != [()]:
        return None
    return sum_text([(scales[()], ("*", tuple(factors)))], 0)


cdef str sum_text(parts, constant):
    parts, constant = with_remainders(parts, constant)
    if len(parts) == 1 and parts[0][0] == 1 and divides_by_number(parts[0][1]):
        # (h - 1)//2 is shorter than (h + 1)//2 - 1.
        dividend, divisor = parts[0][1][1]
        inner_parts, inner_constant = as_sum(dividend)
        if inner_constant != 0:
            return division_text("//", ("+", inner_parts, inner_constant + constant * divisor), divisor)
    if constant != 0:
        parts.append((constant, 1))
    text = ""
    for scale, product in [part for part in parts if part[0] > 0] + [part for part in parts if part[0] < 0]:
        if product == 1:
            term = str(abs(scale))
        elif abs(scale) != 1:
            term = f"{abs(scale)}*{factor_text(product)}"
        elif scale > 0 or text:
            term = formula_text(product)
        else:
            term = factor_text(product)  # a leading minus binds more tightly than a division
        if text:
            text = f"{text} {'+' if scale > 0 else '-'} {term}"
        else:
            text = term if scale > 0 else f"-{term}"
    return text


cdef str formula_text(formula):
    head = head_of(formula)
    if head is None:
        return str(formula)
    operands = formula[1]
    if head == "+":
        factored = factored_text(operands, formula[2]) if len(operands) > 1 else None
        return factored or sum_text(operands, formula[2])
    if head == "*":
        return "*".join([factor_text(operand) for operand in operands])
    if head == "//" or head == "%":
        return division_text("//" if head == "//" else " % ", operands[0], operands[1])
    if head != "broadcast":
        return call_text(head, operands)
    largest = call_text("max", operands)
    return f"{largest}*{call_text('min', (*formula[2], 1))}" if formula[2] else largest
