// Prints what tests/tools/method_list.c prints, but from System.Reflection.Metadata.
// Usage: MetadataReader ASSEMBLY...
using System.Collections.Immutable;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Text.RegularExpressions;

using var output = new StreamWriter(Console.OpenStandardOutput());
foreach (string path in args)
{
    using var image = new PEReader(File.OpenRead(path));
    image.TryOpenAssociatedPortablePdb(path, name => File.Exists(name) ? File.OpenRead(name) : null, out var symbols, out _);
    MetadataReader reader = image.GetMetadataReader();
    var types = new TypeText(reader);
    foreach (MethodDefinitionHandle handle in reader.MethodDefinitions)
    {
        MethodDefinition method = reader.GetMethodDefinition(handle);
        string name = $"{types.Exact(method.GetDeclaringType())}.{reader.GetString(method.Name)}";
        string signature = types.Signature(types.Kickoff(handle));
        output.WriteLine($"{name}\t{signature}\t{Lines(symbols?.GetMetadataReader(), handle)}");
    }
}

// Where the line changes within the first bytes of the method's IL.
static string Lines(MetadataReader? pdb, MethodDefinitionHandle method)
{
    string text = "", last = "";
    foreach (SequencePoint point in pdb?.GetMethodDebugInformation(method).GetSequencePoints().ToArray() ?? [])
    {
        string place = point.IsHidden ? last : $"{pdb!.GetString(pdb.GetDocument(point.Document).Name)}:{point.StartLine}";
        if (place != last && (point.Offset < 400 || last == ""))
        {
            text += $"{(last == "" ? 0 : point.Offset)}={place};";
            last = place;
        }
    }
    return text;
}

internal sealed record Scope(string[] OfType, string[] OfMethod);

internal sealed class TypeText(MetadataReader reader) : ISignatureTypeProvider<string, Scope>
{
    private static readonly Dictionary<string, string> Keywords =
        ("Void void,Boolean bool,Char char,SByte sbyte,Byte byte,Int16 short,UInt16 ushort,Int32 int,UInt32 uint,Int64 long,"
        + "UInt64 ulong,Single float,Double double,Decimal decimal,String string,Object object,IntPtr nint,UIntPtr nuint")
        .Split(',').Select(pair => pair.Split(' ')).ToDictionary(pair => pair[0], pair => pair[1]);

    public string Exact(TypeDefinitionHandle handle)
    {
        TypeDefinition type = reader.GetTypeDefinition(handle);
        string name = reader.GetString(type.Name), space = reader.GetString(type.Namespace);
        return !type.GetDeclaringType().IsNil ? $"{Exact(type.GetDeclaringType())}+{name}" : space == "" ? name : $"{space}.{name}";
    }

    /// <summary>For the MoveNext of a state machine, the method whose attribute names that machine.</summary>
    public MethodDefinition Kickoff(MethodDefinitionHandle handle)
    {
        MethodDefinition method = reader.GetMethodDefinition(handle);
        TypeDefinitionHandle outer = reader.GetTypeDefinition(method.GetDeclaringType()).GetDeclaringType();
        if (outer.IsNil || !reader.StringComparer.Equals(method.Name, "MoveNext"))
        {
            return method;
        }
        string machine = Exact(method.GetDeclaringType());
        return reader.GetTypeDefinition(outer).GetMethods().Select(reader.GetMethodDefinition)
            .FirstOrDefault(candidate => candidate.GetCustomAttributes().Any(attribute => FirstArgument(attribute) == machine), method);
    }

    private string? FirstArgument(CustomAttributeHandle attribute)
    {
        BlobReader value = reader.GetBlobReader(reader.GetCustomAttribute(attribute).Value);
        value.ReadUInt16();
        return value.TryReadCompressedInteger(out int length) && length <= value.RemainingBytes
            ? Regex.Split(value.ReadUTF8(length), @"(?<!\\), ")[0].Replace("\\", "")
            : null;
    }

    public string Signature(MethodDefinition method)
    {
        var scope = new Scope(Names(reader.GetTypeDefinition(method.GetDeclaringType()).GetGenericParameters()), Names(method.GetGenericParameters()));
        string[] parameters = [.. method.DecodeSignature(this, scope).ParameterTypes];
        foreach (Parameter parameter in method.GetParameters().Select(reader.GetParameter).Where(each => each.SequenceNumber > 0))
        {
            ref string text = ref parameters[parameter.SequenceNumber - 1];
            text = Regex.Replace(text, "^ref ", (parameter.Attributes & (ParameterAttributes.In | ParameterAttributes.Out)) switch
            {
                ParameterAttributes.In => "in ",
                ParameterAttributes.Out => "out ",
                _ => "ref ",
            });
            text = $"{text} {reader.GetString(parameter.Name)}".TrimEnd();
        }
        return $"({string.Join(", ", parameters)})";
    }

    private string[] Names(GenericParameterHandleCollection parameters) =>
        [.. parameters.Select(parameter => reader.GetString(reader.GetGenericParameter(parameter).Name))];

    private string Short(string? outer, StringHandle space, StringHandle name)
    {
        string text = Regex.Replace(reader.GetString(name), @"`\d+$|^<[^>]*>F[0-9A-F]*__", "");
        return outer != null ? $"{outer}+{text}" : reader.GetString(space) == "System" ? Keywords.GetValueOrDefault(text, text) : text;
    }

    private string Nested(TypeDefinition type, bool innermost) => Short(
        type.GetDeclaringType().IsNil ? null : Nested(reader.GetTypeDefinition(type.GetDeclaringType()), false),
        innermost ? type.Namespace : default,
        type.Name);

    private string Nested(TypeReference type, bool innermost) => Short(
        type.ResolutionScope.Kind == HandleKind.TypeReference ? Nested(reader.GetTypeReference((TypeReferenceHandle)type.ResolutionScope), false) : null,
        innermost ? type.Namespace : default,
        type.Name);

    public string GetTypeFromDefinition(MetadataReader _, TypeDefinitionHandle handle, byte kind) => Nested(reader.GetTypeDefinition(handle), true);
    public string GetTypeFromReference(MetadataReader _, TypeReferenceHandle handle, byte kind) => Nested(reader.GetTypeReference(handle), true);
    public string GetTypeFromSpecification(MetadataReader _, Scope scope, TypeSpecificationHandle handle, byte kind) => $"spec {MetadataTokens.GetRowNumber(handle)}";
    public string GetPrimitiveType(PrimitiveTypeCode code) => Keywords.GetValueOrDefault($"{code}", $"{code}");
    public string GetSZArrayType(string element) => $"{element}[]";
    public string GetArrayType(string element, ArrayShape shape) => $"{element}[{new string(',', shape.Rank - 1)}]";
    public string GetByReferenceType(string element) => $"ref {element}";
    public string GetPointerType(string element) => $"{element}*";
    public string GetPinnedType(string element) => element;
    public string GetModifiedType(string modifier, string type, bool required) => type;
    public string GetGenericInstantiation(string type, ImmutableArray<string> arguments) => $"{type}<{string.Join(", ", arguments)}>";
    public string GetGenericTypeParameter(Scope scope, int index) => scope.OfType[index];
    public string GetGenericMethodParameter(Scope scope, int index) => scope.OfMethod[index];
    public string GetFunctionPointerType(MethodSignature<string> signature) => $"delegate*<{string.Join(", ", signature.ParameterTypes.Add(signature.ReturnType))}>";
}
